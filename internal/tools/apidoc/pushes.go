package apidoc

import (
	"reflect"

	"github.com/devir-dev/devir/schemas"
)

// feed is a subject on which a caller may only receive pushes.
type feed struct {
	verb    schemas.Verb
	data    reflect.Type
	summary string
	types   []schemas.PushType
}

var feeds = []feed{
	{schemas.VerbInbox, reflect.TypeFor[schemas.Delegation](), "Work offered or stopped, outcomes, reports and notices.", []schemas.PushType{
		schemas.PushOffered, schemas.PushStopped, schemas.PushOutcome, schemas.PushReport, schemas.PushNotice,
	}},
	{schemas.VerbAsk, reflect.TypeFor[schemas.Ask](), "Asks that the caller can answer, and reminders of them.", []schemas.PushType{
		schemas.PushAsk, schemas.PushReminder,
	}},
}
