package briefing

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// chooseLanguage names the file of a tool that has no parent to take that from.
func (o *opening) chooseLanguage(context.Context) error {
	if o.request.Language == "" {
		return nil
	}
	asked, found := language.Named(o.request.Language)
	switch current := language.OfBrief(o.brief); {
	case !found:
		const format = "there is no language %.40q: choose python, typescript or javascript"
		return contracts.InvalidRequest.Errorf(format, o.request.Language)
	case asked.Name == current.Name:
	case o.brief.Parent != nil:
		const format = "%s is written in %s, which a development keeps: to have it in %s, develop it under another name"
		return contracts.InvalidRequest.Errorf(format, o.tool.Name, current.Name, asked.Name)
	default:
		o.brief.File = asked.FileName(o.tool.Name)
	}
	return nil
}
