package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
)

const (
	inScope = "/v1/scopes/{scope}"

	// maxWait is the longest that one request waits, however long it asks for.
	maxWait = 5 * time.Minute
	// A body may be larger than its content's limit, so that the refusal can name that limit.
	smallBody, pushBody = 1 << 20, 4 << 20
	callBody            = contracts.MaxPayloadBytes + smallBody
	suiteBody           = contracts.MaxSuiteBytes + pushBody
)

// route is one operation of the API.
type route struct {
	// pattern is a method and a path.
	pattern, id, summary string
	maxBody              int64
}

// reply is a response. Its status is 202 while its body is not final.
type reply[T any] struct {
	Status int
	Body   T
}

func handle[In, Out any](s *server, r route, serve func(context.Context, contracts.Principal, *In) (Out, error)) {
	method, path, _ := strings.Cut(r.pattern, " ")
	schemas := s.api.OpenAPI().Components.Schemas
	content := func(mediaType string, body reflect.Type) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{mediaType: {Schema: schemas.Schema(body, true, "")}}
	}
	responses := map[string]*huma.Response{
		"default": {Description: "A refusal", Content: content(problem.ContentType, reflect.TypeFor[problem.Problem]())},
	}
	if isOpen(*new(Out)) {
		responses["202"] = &huma.Response{Description: "Not final yet", Content: content("application/json", reflect.TypeFor[Out]())}
	}
	huma.Register(s.api, huma.Operation{
		OperationID: r.id, Method: method, Path: path, Summary: r.summary, Responses: responses,
		MaxBodyBytes: cmp.Or(r.maxBody, smallBody), BodyReadTimeout: time.Minute,
		// Huma would first parse every number as a float64. The services validate instead.
		SkipValidateBody: true,
	}, func(ctx context.Context, in *In) (*reply[Out], error) {
		out, err := serve(ctx, exchangeOf(ctx).caller, in)
		switch {
		case err != nil:
			return nil, s.refuse(ctx, r.id, err)
		case isOpen(out):
			return &reply[Out]{http.StatusAccepted, out}, nil
		}
		return &reply[Out]{http.StatusOK, out}, nil
	})
}

func list[T any](s *server, r route, method func(context.Context, contracts.Principal, contracts.PageRequest) (contracts.Page[T], error)) {
	handle(s, r, func(ctx context.Context, caller contracts.Principal, p *Paged) (contracts.Page[T], error) {
		return method(ctx, caller, p.page())
	})
}

type scopeList struct {
	Scoped
	Paged
}

func listInScope[T any](s *server, r route, method func(context.Context, contracts.Principal, string, contracts.PageRequest) (contracts.Page[T], error)) {
	handle(s, r, func(ctx context.Context, caller contracts.Principal, l *scopeList) (contracts.Page[T], error) {
		return method(ctx, caller, l.Scope, l.page())
	})
}

func isOpen(body any) bool {
	switch body := body.(type) {
	case contracts.Receipt:
		return !body.State.Final()
	case contracts.Development:
		return !body.State.Final()
	case contracts.Erasure:
		return !body.Ended()
	case contracts.Evaluation:
		return body.Decision == nil
	}
	return false
}

// Scoped is the parameter of every route under a scope. Huma needs the
// embedded parameter types to be exported.
type Scoped struct {
	Scope string `path:"scope"`
}

// Paged holds the parameters of a list.
type Paged struct {
	Cursor string `query:"cursor" doc:"The next field of the page before."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

func (p Paged) page() contracts.PageRequest {
	return contracts.PageRequest{Cursor: p.Cursor, Limit: p.Limit}
}

func milliseconds(wait int64) time.Duration {
	return time.Duration(min(wait, maxWait.Milliseconds())) * time.Millisecond
}

// correctSchemas makes the document say what is sent. Huma takes a pointer to a
// struct never to be null, and always describes its own error type.
func correctSchemas(schemas huma.Registry) {
	delete(schemas.Map(), "ErrorModel")
	delete(schemas.Map(), "ErrorDetail")
	for name, schema := range schemas.Map() {
		for _, field := range reflect.VisibleFields(schemas.TypeFromRef("#/components/schemas/" + name)) {
			tag := field.Tag.Get("json") // one with an option is left out when nil, and is not found here
			if property := schema.Properties[tag]; property != nil && property.Ref != "" && field.Type.Kind() == reflect.Pointer {
				schema.Properties[tag] = &huma.Schema{Description: property.Description, AnyOf: []*huma.Schema{{Ref: property.Ref}, {Type: "null"}}}
			}
		}
	}
}
