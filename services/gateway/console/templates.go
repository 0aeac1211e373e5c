package console

import (
	"cmp"
	"crypto/rand"
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"sync"

	"github.com/devir-dev/devir/schemas"
)

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed static
	staticFiles embed.FS
)

// assetVersion is a hash of the static files. It is the query string of each asset's URL, so browsers may cache them indefinitely.
var assetVersion = sync.OnceValue(func() string {
	var all []byte
	names, _ := fs.Glob(staticFiles, "static/*") // Only a bad pattern fails.
	for _, name := range names {
		data, _ := staticFiles.ReadFile(name) // The file is embedded.
		all = append(all, data...)
	}
	return schemas.HashSecret(string(all))[:12]
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	if r.URL.RawQuery == assetVersion() {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, staticFiles, "static/"+r.PathValue("file"))
}

// pageMeta describes a page to the layout template.
type pageMeta struct {
	// Name is the page's template file, without ".html". Section is its navigation entry.
	Name, Title, Section string
	// Live makes console.js refresh the elements marked data-live, and replace the whole page if Version changes.
	Live    bool
	Version string
}

// templateData is the root value of every template.
type templateData[T any] struct {
	pageMeta
	Data                      T
	Lang, Theme, AssetVersion string
	Notice                    *notice
	// Form holds the values of a form that is rendered again, and Problem says why it was not processed.
	Form    url.Values
	Problem string
	// Posted is set if the page is the response to a POST.
	Posted bool
	// ViewerID is empty if the request has no session.
	ViewerID     string
	OpenAskCount int
	// FormToken is the CSRF token of every form. IdempotencyKey is the key of the command that a form on this page sends.
	FormToken, IdempotencyKey string
}

// renderPage executes the template into a buffer first, so that it writes nothing if it fails.
func (rc *requestContext) renderPage[T any](p pageMeta, data T) error {
	f := templateData[T]{pageMeta: p, Data: data, Lang: string(rc.lang), AssetVersion: assetVersion(), FormToken: rc.formToken}
	f.Form, f.Problem, f.Posted, f.Notice = rc.r.PostForm, rc.problem, rc.r.Method == http.MethodPost, rc.consumeNotice()
	// A form that is rendered again keeps its key, in case an earlier attempt succeeded and its response was lost.
	f.IdempotencyKey = cmp.Or(rc.getFormValue("key"), rand.Text())
	if theme := rc.getCookie(themeCookie); theme == "light" || theme == "dark" {
		f.Theme = theme
	}
	if rc.queries != nil {
		f.ViewerID, f.OpenAskCount = rc.queries.ID, rc.queries.CountOpenAsks()
	}
	t, err := rc.templates.loadTemplate(rc.locale, p.Name)
	if err != nil {
		return err
	}
	var page pageBuffer
	err = t.Execute(&page, f)
	if err != nil {
		return err
	}
	// This also covers text that a template inserts without formatUserText.
	return rc.writePage(escapeHidden(page.html.String()))
}

// templateCache holds parsed templates, whose functions are bound to a locale. It keeps those of one version of the organisation.
type templateCache struct {
	mu     sync.Mutex
	parsed map[templateKey]*template.Template
}

type templateKey struct {
	locale
	name string
}

func (c *templateCache) loadTemplate(l locale, name string) (*template.Template, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.parsed[templateKey{l, name}]; t != nil {
		return t, nil
	}
	t, err := template.New("layout.html").Funcs(l.buildFuncMap()).ParseFS(templateFiles, "templates/layout.html", "templates/partials.html", "templates/spend.html", "templates/"+name+".html")
	if err != nil {
		return nil, err
	}
	retained := map[templateKey]*template.Template{{l, name}: t}
	for key, other := range c.parsed {
		if key.org == l.org || key.org == nil || l.org == nil {
			retained[key] = other
		}
	}
	c.parsed = retained
	return t, nil
}
