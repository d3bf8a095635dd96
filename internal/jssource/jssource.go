// Package jssource reads what JavaScript and TypeScript sources declare, without running or fully parsing them.
package jssource

// Declared is what a tool's files ask for.
type Declared struct {
	// Packages are the requirements that its script block states, and then each other package that it imports.
	Packages []string
	// Secrets and Calls are from its script block.
	Secrets, Calls []string
}

// Declarations reads a tool's own source, and the imports of its modules. It refuses a script block that is wrong
// with contracts.InvalidSource. A package that is also among stated, as the push gave them, takes that requirement.
func Declarations(source string, modules map[string]string, stated []string) (Declared, error) {
	return Declared{}, nil
}
