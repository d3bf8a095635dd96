package modeltest

import (
	"cmp"
	"encoding/json"
	"net/http"
)

const defaultTokens = 100

type object = map[string]any

func (t Turn) usage() (input, output int64) {
	total := cmp.Or(t.Tokens, defaultTokens)
	input = cmp.Or(t.Input, total-total/2)
	return input, total - input
}

func chatCompletion(turn Turn) object {
	message, reason := object{"role": "assistant", "content": turn.Text}, "stop"
	switch {
	case turn.Refuse:
		message["content"], message["refusal"] = nil, cmp.Or(turn.Text, "I cannot help with that.")
	case turn.CutOff:
		reason = "length"
	}
	answer := object{
		"id": "chatcmpl-scripted", "object": "chat.completion", "model": "scripted",
		"choices": []object{{"index": 0, "message": message, "finish_reason": reason}},
	}
	if !turn.NoUsage {
		input, output := turn.usage()
		answer["usage"] = object{
			"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output,
			"prompt_tokens_details": object{"cached_tokens": turn.Cached},
		}
	}
	return answer
}

func anthropicMessage(turn Turn) object {
	reason := "end_turn"
	switch {
	case turn.Refuse:
		reason = "refusal"
	case turn.CutOff:
		reason = "max_tokens"
	}
	answer := object{
		"id": "msg_scripted", "type": "message", "role": "assistant", "model": "scripted",
		"content": []object{{"type": "text", "text": turn.Text}}, "stop_reason": reason,
	}
	if !turn.NoUsage {
		input, output := turn.usage()
		answer["usage"] = object{
			"input_tokens": input - turn.Cached, "cache_read_input_tokens": turn.Cached, "output_tokens": output,
		}
	}
	return answer
}

// errorBody is an error in a shape that both protocols share.
func errorBody(turn Turn) any {
	if turn.Document != "" {
		return json.RawMessage(turn.Document)
	}
	message := cmp.Or(turn.Text, http.StatusText(turn.Status))
	return object{"type": "error", "error": object{"type": "scripted_error", "message": message}}
}
