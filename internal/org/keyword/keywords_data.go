package keyword

// Keys of the `data` and `deputies` sections of org.yaml.
var (
	Data      = registerKeyword("data", "veri")
	Key       = registerKeyword("key", "anahtar")
	Columns   = registerKeyword("columns", "sütunlar")
	Deputies  = registerKeyword("deputies", "vekiller")
	MaxPeriod = registerKeyword("max_period", "azami_süre")
	Role      = registerKeyword("role", "rol")
)

// Approver expressions that are resolved for each request, and the front matter key that takes one.
var (
	Above             = registerKeyword("above", "üstündeki")
	MajorityOf        = registerKeyword("majority of", "çoğunluğu")
	ExceptionApprover = registerKeyword("exception_approver", "istisna_onaycısı")
)
