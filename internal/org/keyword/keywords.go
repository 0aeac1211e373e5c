package keyword

// Keys of org.yaml.
var (
	Timezone      = registerKeyword("timezone", "saat_dilimi")
	MaxDepth      = registerKeyword("max_depth", "azami_derinlik")
	People        = registerKeyword("people", "kişiler")
	Agents        = registerKeyword("agents", "ajanlar")
	Name          = registerKeyword("name", "ad")
	Email         = registerKeyword("email", "eposta")
	ResponsibleID = registerKeyword("responsible_id", "sorumlu_id")
	Roles         = registerKeyword("roles", "roller")
	DelegatesTo   = registerKeyword("delegates_to", "devreder")
	Deputy        = registerKeyword("deputy", "vekil")
	ID            = registerKeyword("id", "kimlik")
	Since         = registerKeyword("from", "başlangıç")
	Until         = registerKeyword("until", "bitiş")
	InProcess     = registerKeyword("in_process", "süreç_içi")
	NeedsParent   = registerKeyword("needs_parent", "üst_iş_gerekir")
	A2A           = registerKeyword("a2a", "a2a")
	MCP           = registerKeyword("mcp", "mcp")
	HTTP          = registerKeyword("http", "http")
	Card          = registerKeyword("card", "kart")
	Header        = registerKeyword("header", "başlık")
	Routes        = registerKeyword("routes", "rotalar")
	URL           = registerKeyword("url", "adres")
	Credential    = registerKeyword("credential", "kimlik_bilgisi")
	Skills        = registerKeyword("skills", "beceriler")
)

// Keys and values of a policy's front matter.
var (
	Capacity        = registerKeyword("capacity", "kapasite")
	Queue           = registerKeyword("queue", "kuyruk")
	Require         = registerKeyword("require", "zorunlu")
	WhenNotAllowed  = registerKeyword("when_not_allowed", "izin_yoksa")
	WhenFull        = registerKeyword("when_full", "doluysa")
	WhenDeclined    = registerKeyword("when_declined", "geri_çevrilirse")
	ApprovalTimeout = registerKeyword("approval_timeout", "onay_süresi")
	StartWithin     = registerKeyword("start_within", "başlama_süresi")
	Lease           = registerKeyword("lease", "sessizlik_süresi")
	RunLimit        = registerKeyword("run_limit", "çalışma_sınırı")
	LookupTimeout   = registerKeyword("lookup_timeout", "sorgu_süresi")
	FactMaxAge      = registerKeyword("fact_max_age", "azami_bilgi_yaşı")
	ReviewRounds    = registerKeyword("review_rounds", "inceleme_turu")
	Observer        = registerKeyword("observer", "gözlemci")
	PlainText       = registerKeyword("plain_text", "düz_metin")
	ExtraFields     = registerKeyword("extra_fields", "fazla_alanlar")
	Drop            = registerKeyword("drop", "at")
	Keep            = registerKeyword("keep", "koru")
	Mode            = registerKeyword("mode", "mod")
	Observe         = registerKeyword("observe", "gözlem")
	Enforce         = registerKeyword("enforce", "uygula")
	Ask             = registerKeyword("ask", "sor")
	Reject          = registerKeyword("reject", "reddet")
	Redirect        = registerKeyword("redirect", "yönlendir")
)

// Column names of the enforced tables.
var (
	Skill       = registerKeyword("skill", "beceri")
	WhoMayAsk   = registerKeyword("who may ask", "kim isteyebilir")
	Risk        = registerKeyword("risk", "risk")
	Retries     = registerKeyword("retries", "tekrar")
	Description = registerKeyword("description", "açıklama")
	Field       = registerKeyword("field", "alan")
	Type        = registerKeyword("type", "tür")
	Source      = registerKeyword("from", "kaynak")
	Rule        = registerKeyword("rule", "kural")
	When        = registerKeyword("when", "koşul")
	Then        = registerKeyword("then", "karar")
	Example     = registerKeyword("given", "örnek")
	Expect      = registerKeyword("expect", "beklenen")
	From        = registerKeyword("from", "isteyen")
)

// Levels of risk and urgency.
var (
	Low      = registerKeyword("low", "düşük")
	Medium   = registerKeyword("medium", "orta")
	Normal   = registerKeyword("normal", "normal")
	High     = registerKeyword("high", "yüksek")
	Critical = registerKeyword("critical", "kritik")
)

// Types and sources of fields.
var (
	WholeNumber = registerKeyword("whole number", "tam sayı")
	Number      = registerKeyword("number", "sayı")
	Money       = registerKeyword("money", "para")
	Text        = registerKeyword("text", "metin")
	YesNo       = registerKeyword("yes/no", "evet/hayır")
	Date        = registerKeyword("date", "tarih")
	Time        = registerKeyword("time", "zaman")
	Duration    = registerKeyword("duration", "süre")
	Person      = registerKeyword("person", "kişi")
	OneOf       = registerKeyword("one of", "seçenek")
	ListOf      = registerKeyword("list of", "liste")
	Object      = registerKeyword("object", "nesne")
	JSON        = registerKeyword("json", "json")
	Signed      = registerKeyword("signed", "işaretli")
	Request     = registerKeyword("request", "istek")
	Result      = registerKeyword("result", "sonuç")
	Lookup      = registerKeyword("lookup", "sorgu")
	Default     = registerKeyword("default", "varsayılan")
	Optional    = registerKeyword("optional", "isteğe bağlı")
)

// Operators, literals and variables of conditions.
var (
	Always     = registerKeyword("always", "her zaman")
	And        = registerKeyword("and", "ve")
	Or         = registerKeyword("or", "veya")
	Not        = registerKeyword("not", "değil")
	In         = registerKeyword("in", "içinde")
	True       = registerKeyword("true", "doğru")
	False      = registerKeyword("false", "yanlış")
	Yes        = registerKeyword("yes", "evet")
	No         = registerKeyword("no", "hayır")
	Requester  = registerKeyword("requester", "isteyen")
	Originator = registerKeyword("originator", "başlatan")
	Urgency    = registerKeyword("urgency", "aciliyet")
	Estimate   = registerKeyword("estimate", "tahmin")
	Resources  = registerKeyword("resources", "kaynaklar")
	Depth      = registerKeyword("depth", "derinlik")
	Now        = registerKeyword("now", "şimdi")
	// RequestedAt, like Today, is shadowed by a field of the same name.
	RequestedAt = registerKeyword("requested_at", "istek_zamanı")
)

// Built-in functions, and the windows of totals.
var (
	Total     = registerKeyword("total", "toplam")
	Count     = registerKeyword("count", "say")
	During    = registerKeyword("during", "sırasında")
	Like      = registerKeyword("like", "benzer")
	HasRole   = registerKeyword("has_role", "rolü_var")
	Given     = registerKeyword("given", "verildi")
	Max       = registerKeyword("max", "en_çok")
	Min       = registerKeyword("min", "en_az")
	Sum       = registerKeyword("sum", "topla")
	Size      = registerKeyword("size", "uzunluk")
	Today     = registerKeyword("today", "bugün")
	ThisMonth = registerKeyword("this month", "bu ay")
	Open      = registerKeyword("open", "açık")
	Chain     = registerKeyword("chain", "zincir")
	Ever      = registerKeyword("ever", "tüm zamanlar")
)

// The `retention` section of org.yaml.
var (
	Retention = registerKeyword("retention", "saklama")
	Content   = registerKeyword("content", "içerik")
)

// The calendar: keys of org.yaml, windows, units and days.
var (
	FiscalYearStart   = registerKeyword("fiscal_year_start", "mali_yıl_başlangıcı")
	Holidays          = registerKeyword("holidays", "tatiller")
	Weekend           = registerKeyword("weekend", "hafta_sonu")
	ThisWeek          = registerKeyword("this week", "bu hafta")
	ThisQuarter       = registerKeyword("this quarter", "bu çeyrek")
	ThisYear          = registerKeyword("this year", "bu yıl")
	ThisFiscalQuarter = registerKeyword("this fiscal quarter", "bu mali çeyrek")
	ThisFiscalYear    = registerKeyword("this fiscal year", "bu mali yıl")
	Months            = registerKeyword("months", "ay")
	Quarters          = registerKeyword("quarters", "çeyrek")
	Years             = registerKeyword("years", "yıl")
	BusinessDays      = registerKeyword("business days", "iş günü")
	WorkingDays       = registerKeyword("working days", "iş günleri")
)

// Holds, and the inspection of text.
var (
	Hold = registerKeyword("hold", "beklet")
	// Task is shadowed by a field of the same name.
	Task           = registerKeyword("task", "görev")
	ContainsPII    = registerKeyword("contains_pii", "kişisel_veri_içerir")
	ContainsSecret = registerKeyword("contains_secret", "sır_içerir")
)

// The usage that a worker reports, and its members.
var (
	Usage  = registerKeyword("usage", "kullanım")
	Tokens = registerKeyword("tokens", "token")
	Cost   = registerKeyword("cost", "maliyet")
)

// Days of the week.
var (
	Monday    = registerKeyword("monday", "pazartesi")
	Tuesday   = registerKeyword("tuesday", "salı")
	Wednesday = registerKeyword("wednesday", "çarşamba")
	Thursday  = registerKeyword("thursday", "perşembe")
	Friday    = registerKeyword("friday", "cuma")
	Saturday  = registerKeyword("saturday", "cumartesi")
	Sunday    = registerKeyword("sunday", "pazar")
	Mon       = registerKeyword("mon", "pzt")
	Tue       = registerKeyword("tue", "sal")
	Wed       = registerKeyword("wed", "çar")
	Thu       = registerKeyword("thu", "per")
	Fri       = registerKeyword("fri", "cum")
	Sat       = registerKeyword("sat", "cmt")
	Sun       = registerKeyword("sun", "paz")
)

// Related delegations, and the history of an example.
var (
	Parent       = registerKeyword("parent", "üst_iş")
	DelegationOf = registerKeyword("delegation of", "devir")
	Input        = registerKeyword("input", "girdi")
	History      = registerKeyword("history", "geçmiş")
	At           = registerKeyword("at", "an")
	Ago          = registerKeyword("ago", "önce")
)

// Rule actions and verdict kinds.
var (
	Allow     = registerKeyword("allow", "kabul")
	Deny      = registerKeyword("deny", "reddet")
	Approve   = registerKeyword("approve", "onay")
	Review    = registerKeyword("review", "inceleme")
	Sample    = registerKeyword("sample", "örneklem")
	Pause     = registerKeyword("pause", "duraklat")
	Notify    = registerKeyword("notify", "bildir")
	Invalid   = registerKeyword("invalid", "geçersiz")
	Exception = registerKeyword("exception", "istisna")
)

// Skill selectors, requester lists and approver expressions.
var (
	All           = registerKeyword("all", "hepsi")
	Anyone        = registerKeyword("anyone", "herkes")
	Nobody        = registerKeyword("nobody", "hiç kimse")
	Of            = registerKeyword("of", "tane")
	Responsible   = registerKeyword("responsible", "sorumlu")
	CommonManager = registerKeyword("common manager", "ortak yönetici")
	ManagerOf     = registerKeyword("manager of", "yöneticisi")
	InPerson      = registerKeyword("in person", "bizzat")
)
