package apidoc

import (
	"cmp"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// sourceIndex has what reflection cannot provide about package schemas: its comments and constants.
type sourceIndex struct {
	// docs is keyed by the name of a type or constant, or by "Type.Field".
	docs map[string]string
	// values has each constant as it appears on the wire.
	values map[string]string
	// enums lists each named type's constants, in the order of their declaration.
	enums map[string][]string
}

func readSource(dir string) (*sourceIndex, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	fset := token.NewFileSet()
	var files []*ast.File
	for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
		f, err := parser.ParseFile(fset, path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	// Imports stay unresolved. That only costs the constants that depend on one, such as durations.
	pkg, _ := (&types.Config{Error: func(error) {}}).Check("schemas", fset, files, nil)
	s := &sourceIndex{docs: map[string]string{}, values: map[string]string{}, enums: map[string][]string{}}
	for _, f := range files {
		for _, decl := range f.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok {
				s.readDecl(decl, pkg.Scope())
			}
		}
	}
	return s, nil
}

func (s *sourceIndex) readDecl(decl *ast.GenDecl, scope *types.Scope) {
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			s.docs[spec.Name.Name] = joinCommentLines(decl.Doc)
			if fields, ok := spec.Type.(*ast.StructType); ok {
				s.readFields(spec.Name.Name, fields)
			}
		case *ast.ValueSpec:
			if c, ok := scope.Lookup(spec.Names[0].Name).(*types.Const); ok && c.Exported() {
				s.readConst(c, joinCommentLines(spec.Doc))
			}
		}
	}
}

// readFields lets one comment serve each later field that it names, as in "Since and Until bound…".
func (s *sourceIndex) readFields(owner string, fields *ast.StructType) {
	var last string
	for _, field := range fields.Fields.List {
		if field.Doc != nil {
			last = joinCommentLines(field.Doc)
		}
		for _, name := range field.Names {
			if field.Doc != nil || slices.Contains(goNamePattern.FindAllString(last, -1), name.Name) {
				s.docs[owner+"."+name.Name] = last
			}
		}
	}
}

func (s *sourceIndex) readConst(c *types.Const, doc string) {
	s.docs[c.Name()] = doc
	switch c.Val().Kind() {
	case constant.Int:
		s.values[c.Name()] = c.Val().ExactString()
	case constant.String:
		s.values[c.Name()] = constant.StringVal(c.Val())
		if named, ok := c.Type().(*types.Named); ok {
			s.enums[named.Obj().Name()] = append(s.enums[named.Obj().Name()], c.Name())
		}
	}
}

func joinCommentLines(comment *ast.CommentGroup) string {
	return strings.Join(strings.Fields(comment.Text()), " ")
}

// goNamePattern matches an exported name, with its qualifier if it has one.
var goNamePattern = regexp.MustCompile(`\b[A-Z]\w*(\.[A-Z]\w*)?`)

// functionDescriptions has the text that replaces a Go function or qualified field in a published description.
var functionDescriptions = map[string]string{
	"HashSecret":                "the SHA-256, in lower-case hex,",
	"NewSecret":                 "a secure random source",
	"JobCaller":                 "`<worker>@<job>`",
	"Page.After":                "`after`",
	"CheckpointRequest.Extends": "the request's `extends`",
	"CommandID":                 "id",
	"OrgDigest":                 "the SHA-256, in lower-case hex, of `<size>:<path><size>:<text>`, with sizes in bytes, for each file, in order of path,",
}

// formatDoc returns the doc comment of key, with each Go field in members and each constant replaced by its wire form.
func (s *sourceIndex) formatDoc(key string, members map[string]string) string {
	return goNamePattern.ReplaceAllStringFunc(s.docs[key], func(name string) string {
		if member, ok := members[name]; ok {
			return "`" + member + "`"
		}
		if value, ok := s.values[name]; ok {
			return "`" + value + "`"
		}
		return cmp.Or(functionDescriptions[name], name)
	})
}

// describeEnum describes a string type by its constants.
func (s *sourceIndex) describeEnum(name string) *schema {
	described := &schema{Type: "string", Description: s.formatDoc(name, nil)}
	var meanings string
	for _, c := range s.enums[name] {
		described.Enum = append(described.Enum, s.values[c])
		if doc := s.formatDoc(c, nil); doc != "" {
			meanings += "\n- " + doc
		}
	}
	if meanings != "" {
		described.Description += "\n" + meanings
	}
	return described
}
