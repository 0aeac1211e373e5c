package schemas

// Service names one of Devir's five services.
type Service string

// The services.
const (
	Gateway         Service = "gateway"
	PolicyChecker   Service = "policy-checker"
	CapacityTracker Service = "capacity-tracker"
	ApprovalRouter  Service = "approval-router"
	AuditWriter     Service = "audit-writer"
)

// Services lists every service.
var Services = []Service{PolicyChecker, CapacityTracker, ApprovalRouter, AuditWriter, Gateway}

// TermSubject returns the subject of the TermStarted events of s. Its last sequence number fences the events of s.
func (s Service) TermSubject() string { return "delegation.term." + string(s) }
