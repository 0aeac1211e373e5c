// Package examples holds example organisations, and programs that use Devir with an ordinary NATS client.
package examples

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed orgs
var orgs embed.FS

// LoadOrg returns the files of the example organisation orgs/<name>, by path. It panics if there is none.
func LoadOrg(name string) map[string]string {
	root := "orgs/" + name + "/"
	policies, _ := fs.Glob(orgs, root+"agents/*/policy.md") // Only a bad pattern fails.
	orgPolicy, _ := fs.Glob(orgs, root+"policy.md")
	policies = append(policies, orgPolicy...)
	files := map[string]string{}
	for _, path := range append(policies, root+"org.yaml") {
		text, err := orgs.ReadFile(path)
		if err != nil {
			panic(err)
		}
		files[strings.TrimPrefix(path, root)] = string(text)
	}
	return files
}
