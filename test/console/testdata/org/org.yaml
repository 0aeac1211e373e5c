timezone: Europe/Istanbul

people:
  director: {name: Director, roles: [admin]}
  manager:  {name: Manager, email: manager@example.com, responsible_id: director}
  lead:     {name: Lead, email: desk@example.com, responsible_id: director}
  stranger: {name: Stranger, email: shared@example.com}
  audit:    {name: Audit, email: shared@example.com, roles: [auditor]}

agents:
  clerk:   {responsible_id: lead, delegates_to: [buyer, spare, courier]}
  buyer:   {responsible_id: manager, delegates_to: [courier]}
  spare:   {responsible_id: manager}
  courier: {responsible_id: manager}
