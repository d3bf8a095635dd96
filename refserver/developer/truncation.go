package developer

import "regexp"

// smallestContext is fewer tokens than a server cuts a prompt to. A count below it is wrong for some other reason.
const smallestContext = 1000

// piece matches what tokenizers split a text into before they look up its tokens: a word with the character before
// it, up to three digits, or a run of punctuation or of space. In Chinese and Japanese, eight characters are a word.
var piece = regexp.MustCompile(
	`[^\n\pL\pN]?([\p{Han}\p{Hiragana}\p{Katakana}]{1,8}|[\pL\pM']+)|\pN{1,3}| ?[^\s\pL\pN]+\n*|\s+`)

// leastTokens is a lower bound on a prompt's tokens. Each piece takes at least one, however many bytes it has.
// A quarter is taken off for tokenizers that split otherwise.
func leastTokens(prompt Prompt) int64 {
	return int64(len(piece.FindAllStringIndex(prompt.System+"\n"+prompt.User, -1))) * 3 / 4
}

// promptWasCut reports whether the server read only a part of the prompt, which Ollama does with no error.
func promptWasCut(prompt Prompt, reply Reply) bool {
	return reply.InputTokens >= smallestContext && reply.InputTokens < leastTokens(prompt)
}
