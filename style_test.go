package platform_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// sourceFiles lists the Go files below a folder, tests aside.
func sourceFiles(t *testing.T, folder string) (paths []string) {
	err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func TestStatementsArePlain(t *testing.T) {
	for _, folder := range rows {
		for _, path := range sourceFiles(t, folder) {
			for _, fault := range unplainStatements(t, path, nil) {
				t.Error(fault)
			}
		}
	}
}

func TestUnplainStatementsAreFound(t *testing.T) {
	for statement, want := range map[string]int{
		"if err := f(); err != nil {}":            0,
		"if v, err = f(); err != nil {}":          0,
		"if f(); ready {}":                        1,
		"if a.b = 1; ready {}":                    1,
		"switch f(); {}":                          1,
		"_ = cmp.Or(name, fallback())":            0,
		"_ = cmp.Or(checkName(a), checkName(b))":  0,
		"_ = cmp.Or(err, errors.New(`is empty`))": 0,
		"_ = cmp.Or(err, next())":                 1,
		"_ = cmp.Or(errRead, errWrite)":           1,
		"_ = cmp.Or(read(ctx), write(ctx))":       1,
	} {
		if got := unplainStatements(t, "f.go", "package p; func f() { "+statement+" }"); len(got) != want {
			t.Errorf("%s: found %q", statement, got)
		}
	}
}

func unplainStatements(t *testing.T, path string, source any) (faults []string) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		fault := ""
		switch node := node.(type) {
		case *ast.IfStmt:
			if isEffect(node.Init, node.Cond) {
				fault = "put the effect on a line of its own, before the if"
			}
		case *ast.SwitchStmt:
			if isEffect(node.Init, node.Body) {
				fault = "put the effect on a line of its own, before the switch"
			}
		case *ast.CallExpr:
			if types.ExprString(node.Fun) == "cmp.Or" && sequencesCalls(node.Args) {
				fault = "cmp.Or runs a call after a failure: return the first error before the next call"
			}
		}
		if fault != "" {
			faults = append(faults, positions.Position(node.Pos()).String()+": "+fault)
		}
	}
	return faults
}

// isEffect allows a header to declare, or to assign what its condition tests.
func isEffect(header ast.Stmt, condition ast.Node) bool {
	assignment, assigns := header.(*ast.AssignStmt)
	if !assigns {
		return header != nil
	}
	if assignment.Tok == token.DEFINE {
		return false
	}
	last := types.ExprString(assignment.Lhs[len(assignment.Lhs)-1])
	for node := range ast.Preorder(condition) {
		if tested, ok := node.(ast.Expr); ok && types.ExprString(tested) == last {
			return false
		}
	}
	return true
}

var (
	errorName        = regexp.MustCompile(`^err([A-Z]\w*)?$`)
	errorConstructor = regexp.MustCompile(`\.(Errorf|Retryf|New|Err)$`)
)

// sequencesCalls allows a default, and the first fault among pure checks of values in hand.
func sequencesCalls(arguments []ast.Expr) bool {
	isContext := func(e ast.Expr) bool { return types.ExprString(e) == "ctx" }
	afterError := false
	for _, argument := range arguments {
		name := types.ExprString(argument)
		if call, ok := argument.(*ast.CallExpr); ok && !errorConstructor.MatchString(types.ExprString(call.Fun)) {
			if afterError || slices.ContainsFunc(call.Args, isContext) {
				return true
			}
		}
		if afterError && errorName.MatchString(name) {
			return true
		}
		afterError = afterError || errorName.MatchString(name)
	}
	return false
}
