# Who is in the organisation, and who may hand work to whom.
# After a change, run: devir check <this directory>

timezone: UTC

people:
  owner:   {name: Owner, roles: [admin, auditor]}
  manager: {name: Manager, responsible_id: owner}

agents:
  assistant: {name: Assistant, responsible_id: manager, delegates_to: [purchaser]}
  purchaser: {name: Purchaser, responsible_id: manager}
