people:
  ceo: {roles: [admin]}
  finance_lead: {responsible_id: ceo}
agents:
  clerk: {responsible_id: finance_lead, delegates_to: [payer]}
  payer: {responsible_id: finance_lead}
