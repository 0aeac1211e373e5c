package console

import (
	"html/template"
	"io/fs"
	"maps"
	"reflect"
	"testing"
	"text/template/parse"

	"github.com/devir-dev/devir/internal/testing/expect"
)

// pageTypes maps each page's template to the type that renderPage executes it with.
var pageTypes = map[string]reflect.Type{
	"account":      reflect.TypeFor[templateData[accountPage]](),
	"agent":        reflect.TypeFor[templateData[agentPage]](),
	"ask":          reflect.TypeFor[templateData[*askPage]](),
	"audit":        reflect.TypeFor[templateData[auditPage]](),
	"closed":       reflect.TypeFor[templateData[closedAskPage]](),
	"delegation":   reflect.TypeFor[templateData[delegationPage]](),
	"delegations":  reflect.TypeFor[templateData[listPage]](),
	"error":        reflect.TypeFor[templateData[string]](),
	"inbox":        reflect.TypeFor[templateData[inboxPage]](),
	"organisation": reflect.TypeFor[templateData[organisationPage]](),
	"reports":      reflect.TypeFor[templateData[listPage]](),
	"request":      reflect.TypeFor[templateData[requestPage]](),
	"signin":       reflect.TypeFor[templateData[signInPage]](),
}

// The compiler does not check templates, and executing one covers only the branches that it takes.
func TestTemplatesUseOnlyExistingFields(t *testing.T) {
	files, err := fs.Glob(templateFiles, "templates/*")
	expect.NoError(t, err)
	expect.Equal(t, "the number of templates beside the layout, the partials and the spend plot", len(files)-3, len(pageTypes))
	for name, dataType := range pageTypes {
		parsed, err := new(templateCache).loadTemplate(locale{}, name)
		expect.NoError(t, err)
		checker := templateChecker{t: t, root: parsed, checked: map[templateCall]bool{}}
		checker.checkTemplate(parsed.Name(), dataType)
	}
}

// templateChecker resolves each field and method in every branch of a template. A nil reflect.Type is unknown, and is not checked.
type templateChecker struct {
	t       *testing.T
	root    *template.Template
	checked map[templateCall]bool
}

type templateCall struct {
	name string
	dot  reflect.Type
}

// typeScope maps "." and each variable to its type.
type typeScope map[string]reflect.Type

func (c templateChecker) checkTemplate(name string, dot reflect.Type) {
	called := c.root.Lookup(name)
	if called == nil {
		c.t.Errorf("the template %q is not defined", name)
	} else if !c.checked[templateCall{name, dot}] {
		c.checked[templateCall{name, dot}] = true
		c.checkList(called.Tree.Root, typeScope{".": dot, "$": dot})
	}
}

func (c templateChecker) checkList(list *parse.ListNode, scope typeScope) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			scope.declareLast(node.Pipe, c.inferType(node.Pipe, scope))
		case *parse.TemplateNode:
			c.checkTemplate(node.Name, c.inferType(node.Pipe, scope))
		case *parse.IfNode:
			c.checkBranch(&node.BranchNode, scope)
		case *parse.WithNode:
			c.checkBranch(&node.BranchNode, scope)
		case *parse.RangeNode:
			c.checkBranch(&node.BranchNode, scope)
		}
	}
}

func (c templateChecker) checkBranch(node *parse.BranchNode, outer typeScope) {
	valueType, inner := c.inferType(node.Pipe, outer), maps.Clone(outer)
	if node.Type() == parse.NodeRange && valueType != nil {
		valueType = valueType.Elem()
	}
	if node.Type() != parse.NodeIf {
		inner["."] = valueType
	}
	inner.declareLast(node.Pipe, valueType)
	c.checkList(node.List, inner)
	c.checkList(node.ElseList, maps.Clone(outer))
}

// declareLast sets the type of the last variable that pipe declares, if there is one.
func (s typeScope) declareLast(pipe *parse.PipeNode, valueType reflect.Type) {
	if len(pipe.Decl) > 0 {
		s[pipe.Decl[len(pipe.Decl)-1].Ident[0]] = valueType
	}
}

func (c templateChecker) inferType(node parse.Node, scope typeScope) (result reflect.Type) {
	switch node := node.(type) {
	case *parse.DotNode:
		return scope["."]
	case *parse.FieldNode:
		return c.resolveFields(node, scope["."], node.Ident)
	case *parse.VariableNode:
		return c.resolveFields(node, scope[node.Ident[0]], node.Ident[1:])
	case *parse.IdentifierNode:
		if function := (locale{}).buildFuncMap()[node.Ident]; function != nil {
			return reflect.TypeOf(function).Out(0)
		}
	case *parse.PipeNode:
		if node == nil {
			return nil
		}
		for _, command := range node.Cmds {
			result = c.inferType(command.Args[0], scope)
			for i, argument := range command.Args[1:] {
				argumentType := c.inferType(argument, scope)
				if i == 0 && command.Args[0].String() == "index" && argumentType != nil {
					result = argumentType.Elem()
				}
			}
		}
	}
	return result
}

func (c templateChecker) resolveFields(node parse.Node, receiver reflect.Type, names []string) reflect.Type {
	if receiver == nil || len(names) == 0 {
		return receiver
	}
	if receiver.Kind() == reflect.Pointer {
		receiver = receiver.Elem()
	}
	if method, found := reflect.PointerTo(receiver).MethodByName(names[0]); found {
		return c.resolveFields(node, method.Type.Out(0), names[1:])
	}
	if receiver.Kind() == reflect.Struct {
		if field, found := receiver.FieldByName(names[0]); found {
			return c.resolveFields(node, field.Type, names[1:])
		}
	}
	location, _ := c.root.Tree.ErrorContext(node)
	c.t.Errorf("%s: %s has no field or method %s", location, receiver, names[0])
	return nil
}
