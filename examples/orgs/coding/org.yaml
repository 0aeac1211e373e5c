people:
  it_lead:  {roles: [admin, auditor]}
  dev_lead: {responsible_id: it_lead}

agents:
  coder: {responsible_id: dev_lead, delegates_to: [shell]}
  shell: {responsible_id: it_lead, in_process: true}
