people:
  director: {name: Director, roles: [admin]}
  manager:  {name: Manager, responsible_id: director}
  lead:     {name: Lead, responsible_id: director}
  audit:    {name: Audit, roles: [auditor]}

agents:
  asker:  {name: Asker, responsible_id: lead, delegates_to: [worker, hasty]}
  worker: {responsible_id: manager, delegates_to: [hasty]}
  hasty:  {responsible_id: manager}
