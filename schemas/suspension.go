package schemas

// Suspension describes the current policies that an earlier release accepted, and in which this release finds errors.
type Suspension struct {
	// Agents lists the agents whose policies are suspended, up to MaxSuspensionEntries.
	Agents []string `json:"agents"`
	// Diagnostics gives the file, line, cause and fix of each error, up to MaxSuspensionEntries.
	Diagnostics []string `json:"mistakes"`
}

// MaxSuspensionEntries bounds each list of a Suspension.
const MaxSuspensionEntries = 100

// SuspensionAdvice tells an admin the effect of a Suspension, and how to end it.
const SuspensionAdvice = "New requests to the suspended agents are denied, and their open work is held. " +
	"Correct the files (`devir org show --out DIR` writes them), then run `devir apply DIR`."
