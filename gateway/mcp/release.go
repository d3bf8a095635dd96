package mcp

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
)

func releaseTools() []builtin {
	name, lang, node := text("The tool's name."), language.Default(), language.ForFile("tool.ts")
	return []builtin{
		{
			name:        "propose_tool",
			needs:       anyOf(contracts.CanDevelop),
			needsAuthor: true,
			run:         withArguments(Server.propose),
			required:    []string{"name"},
			description: "Propose a tool, or a new revision of one. It is stored, tested on its " +
				"cases and released, as far as your key allows; the answer says why it stopped, and what comes next.",
			properties: map[string]property{
				"name":   name,
				"source": text(lang.SourceHelp + " Or, with file: " + node.SourceHelp),
				"modules": {
					Type: "object",
					Description: "All the other source files that it imports: each one's text under its path, " +
						"such as " + lang.FileName("lib/text") + ". describe_tool gives the current ones.",
				},
				"file": text("The source's own file name. Its extension picks the language: give NAME.ts for " +
					"TypeScript. By default it is the current release's language, or else Python."),
				"cases": listOf("object", `Tests, added to those that the tool holds. Each has "input", an object of `+
					`arguments, and one of "expected" (the output), "raises" (an exception's name), `+
					`"matches" (a JSON Schema) or "succeeds" (true). With none, the source's doctests are used. `+
					`In "expected", {"$file": {"media_type": "image/png"}} stands for any such file. `+conditionsHelp),
				"description": text("What it does; by default its docstring."),
				"function": text(
					"Which function to call, if there are several. " + contracts.CommandFunction + " runs the source as a command-line program.",
				),
				"packages": listOf("string", "Requirements, such as numpy, or zod@4 for npm."),
				"hosts":    listOf("string", "Hosts that it was granted."),
				"secrets":  listOf("string", "Names of secrets that it was granted."),
				"no_inherit": {
					Type: "boolean",
					Description: "A revision keeps the current release's profile, and its function, packages, " +
						"hosts and secrets unless you give others. True keeps none of them.",
				},
				"reason": text("Why you propose it, in a few sentences, for the person who reviews it."),
				"accept_changes": {
					Type: "boolean",
					Description: "Release it although it answers some recent calls differently. " +
						"Give this only after you have seen those changes, and they are right.",
				},
				"replace_cases": {
					Type:        "boolean",
					Description: "Drop the cases that the tool holds. Needs policy_admin.",
				},
				"canary": {
					Type: "integer",
					Description: "In place of a release, give it this percent of new calls, from 1 to 50. " +
						"It stops by itself if it fails more often than the release.",
				},
				"artifact":    text("In place of a source: a stored revision's digest, such as a repair's candidate."),
				"proposal_id": text("To follow a proposal that had not finished: its ID, with the same arguments."),
			},
		},
		canaryTool(),
	}
}
