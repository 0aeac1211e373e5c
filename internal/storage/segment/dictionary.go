package segment

// EnvelopeDictionary is the raw zstd dictionary of every envelope block. It is part of the format, and must never change.
// It need not match the current events: a difference only costs space.
const EnvelopeDictionary = `"type":"devir.approval.needed.v1","type":"devir.approval.asked.v1","type":"devir.approval.answered.v1",` +
	`"source":"/devir/approval-router","type":"devir.approval.granted.v1","type":"devir.request.denied.v1","state":"denied","reason":"rule",` +
	`"rules":[{"name":"","file":"agents//policy.md","line":1,"when":"","then":"` +
	`{"specversion":"1.0","id":":1","source":"/devir/gateway","type":"devir.request.submitted.v1","subject":"","time":"20Z","revision":1,` +
	`"data":{"from":"","to":"","org":1,"by":"","command":"","content":,"skill":"","chain":[""],"owner":""}}` +
	`{"specversion":"1.0","id":":2","source":"/devir/policy-checker","type":"devir.request.allowed.v1","subject":"","time":"20Z","revision":2,"after":1,` +
	`"data":{"from":"","to":"","org":1,"judgement":{"verdict":"allow","approvals":[],"rules":[],"risk":"low","worker":"","skill":"","barred":[""]}}}` +
	`{"specversion":"1.0","id":":3","source":"/devir/capacity-tracker","type":"devir.request.assigned.v1","subject":"","time":"20Z","revision":3,"after":2,` +
	`"data":{"from":"","to":"","org":1,"rank":16,"slots":1,"start_within":"1 day","lease":"10m","run_limit":"1 day"}}` +
	`{"specversion":"1.0","id":":4","source":"/devir/gateway","type":"devir.request.accepted.v1","subject":"","time":"20Z","revision":4,"after":3,` +
	`"data":{"from":"","to":"","org":1,"by":"","command":"","content":,"attempt":1}}` +
	`{"specversion":"1.0","id":":5","source":"/devir/gateway","type":"devir.result.submitted.v1","subject":"","time":"20Z","revision":5,"after":4,"data":{"from":"` +
	`{"specversion":"1.0","id":":6","source":"/devir/policy-checker","type":"devir.result.passed.v1","subject":"","time":"20Z","revision":6,"after":5,"data":{"from":"` +
	`{"specversion":"1.0","id":":7","source":"/devir/audit-writer","type":"devir.report.filed.v1","subject":"","time":"20Z","revision":7,"after":6,` +
	`"data":{"from":"","to":"","org":1,"state":"completed","report_to":"","policy_check":"allowed","recorded_by":"","observer":""}}`
