package policy

import "github.com/devir-dev/devir/schemas"

// checkExecution checks that the request has execute if, and only if, its worker is in_process, and that such a request
// has not been redirected. ev.policy must not be nil.
func (ev *evaluator) checkExecution() bool {
	const check = "list"
	r := &ev.request
	switch isInProcess := ev.org.Agent(ev.To).InProcess; {
	case r.ExecuteAs == "" && isInProcess && r.IsSubmitted:
		return ev.setDenied(check, schemas.ReasonInProcess,
			"%s is in_process, so no worker takes its jobs. Only a request with `execute: true`, whose requester runs the job, can go to it.", ev.To)
	case r.ExecuteAs == "":
		return true
	case ev.org.Policy(r.ExecuteAs) != ev.policy:
		return ev.setDenied(check, schemas.ReasonInProcess,
			"The requester runs this job itself, as %s, so it cannot be redirected to %s.", r.ExecuteAs, ev.To)
	case !isInProcess:
		return ev.setDenied(check, schemas.ReasonInProcess,
			"%s is not in_process, so only its own worker may run its jobs. Send the request without `execute`.", ev.To)
	}
	return true
}
