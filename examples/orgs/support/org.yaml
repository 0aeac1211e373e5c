timezone: Europe/Istanbul

people:
  director:     {roles: [admin, auditor]}
  support_lead: {responsible_id: director}
  accountant:   {responsible_id: director}

agents:
  support:  {responsible_id: support_lead, delegates_to: [refunds, writer]}
  writer:   {responsible_id: support_lead}
  refunds:  {responsible_id: accountant, delegates_to: [payments]}
  payments: {responsible_id: accountant}
  orders:
    responsible_id: support_lead
    http: {url: "http://127.0.0.1:8091", routes: {get_order: "GET /orders/{order}"}}
