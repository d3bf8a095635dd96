package httpapi

import (
	"context"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/transfer"
)

const (
	inScope = "/v1/scopes/{scope}"

	// maxWait is the longest that one request waits, however long it asks for.
	maxWait = 5 * time.Minute
	// largeReplyBytes is claimed before a reply that may be large is built, which bounds how many are built at once.
	largeReplyBytes = 8 << 20
)

// route is one operation of the API.
type route struct {
	// pattern is a method and a path.
	pattern, id, summary string
}

func handle[In, Out any](s *server, r route, serve func(context.Context, contracts.Principal, *In) (Out, error)) {
	register(s, r, nil, serve)
}

// register describes a route, with the type of its body unless that is nil, and serves it.
func register[In, Out any](
	s *server, r route, body reflect.Type, serve func(context.Context, contracts.Principal, *In) (Out, error),
) {
	operation := s.operation(r, s.content("application/json", reflect.TypeFor[Out]()))
	method, path := operation.Method, operation.Path
	if isOpen(*new(Out)) {
		operation.Responses["202"] = &huma.Response{
			Description: "Not final yet",
			Content:     operation.Responses["200"].Content,
		}
	}
	huma.Register(s.api, operation, func(ctx context.Context, in *In) (*huma.StreamResponse, error) {
		if mayBeLarge(*new(Out)) {
			if err := transfer.Resize(ctx, largeReplyBytes); err != nil {
				return nil, s.refuse(ctx, r.id, err)
			}
		}
		out, err := serve(ctx, exchangeOf(ctx).caller, in)
		if err != nil {
			return nil, s.refuse(ctx, r.id, err)
		}
		response, err := reply(ctx, method, out)
		if err != nil {
			return nil, s.refuse(ctx, r.id, err)
		}
		return response, nil
	})
	// Only now, since huma reads any body that it knows of when a route is registered.
	if body != nil {
		item := s.api.OpenAPI().Paths[path]
		described := map[string]*huma.Operation{http.MethodPut: item.Put, http.MethodPost: item.Post}[method]
		described.RequestBody = &huma.RequestBody{Required: true, Content: s.content("application/json", body)}
	}
}

// stream is handle for a route whose answer is not JSON. Serve returns the function that writes that.
func stream[In any](
	s *server, r route, content map[string]*huma.MediaType,
	serve func(context.Context, contracts.Principal, *In) (func(huma.Context), error),
) {
	huma.Register(s.api, s.operation(r, content), func(ctx context.Context, in *In) (*huma.StreamResponse, error) {
		write, err := serve(ctx, exchangeOf(ctx).caller, in)
		if err != nil {
			return nil, s.refuse(ctx, r.id, err)
		}
		return &huma.StreamResponse{Body: write}, nil
	})
}

func (s *server) operation(r route, answer map[string]*huma.MediaType) huma.Operation {
	method, path, _ := strings.Cut(r.pattern, " ")
	refusal := s.content(problem.ContentType, reflect.TypeFor[problem.Problem]())
	return huma.Operation{
		OperationID: r.id, Method: method, Path: path, Summary: r.summary,
		Responses: map[string]*huma.Response{
			"200":     {Description: "OK", Content: answer},
			"default": {Description: "A refusal", Content: refusal},
		},
	}
}

func (s *server) content(mediaType string, body reflect.Type) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: s.api.OpenAPI().Components.Schemas.Schema(body, true, "")}}
}

// reply encodes an answer, and claims room for it until the client has read it.
func reply(ctx context.Context, method string, answer any) (*huma.StreamResponse, error) {
	status := http.StatusOK
	if isOpen(answer) {
		status = http.StatusAccepted
	}
	text, err := encode(answer)
	if err != nil {
		return nil, err
	}
	if err := transfer.Resize(ctx, text.Len()); err != nil {
		if method != http.MethodGet { // a refusal would say that nothing changed
			err = contracts.OutcomeUnknown.Retryf(
				"the request was carried out, but there is no room for its reply now; repeat it",
			)
		}
		return nil, err
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		ctx.SetHeader("Content-Type", "application/json")
		text = append(text, []byte{'\n'})
		if size := text.Len(); size > transfer.Small { // which lets the client read it without copying
			ctx.SetHeader("Content-Length", strconv.Itoa(size))
		}
		ctx.SetStatus(status)
		for _, part := range text {
			if _, err := ctx.BodyWriter().Write(part); err != nil {
				return
			}
		}
	}}, nil
}

// encode does not copy a receipt's output, which was checked against its evidence.
func encode(answer any) (strictjson.Parts, error) {
	if _, isReceipt := answer.(contracts.Receipt); isReceipt {
		return strictjson.MarshalParts(answer)
	}
	text, err := strictjson.Marshal(answer)
	return strictjson.Parts{text}, err
}

// mayBeLarge leaves out receipts, for which the gateway claims room by the call's own limit.
func mayBeLarge(answer any) bool {
	switch answer.(type) {
	case contracts.Export, contracts.Suite, contracts.Brief, contracts.AttemptDetail,
		contracts.Page[contracts.CaseReport], contracts.Page[contracts.Artifact]:
		return true
	}
	return false
}

func list[T any](
	s *server, r route,
	method func(context.Context, contracts.Principal, contracts.PageRequest) (contracts.Page[T], error),
) {
	handle(s, r, func(ctx context.Context, caller contracts.Principal, p *Paged) (contracts.Page[T], error) {
		return method(ctx, caller, p.page())
	})
}

type scopeList struct {
	Scoped
	Paged
}

func listInScope[T any](
	s *server, r route,
	method func(context.Context, contracts.Principal, string, contracts.PageRequest) (contracts.Page[T], error),
) {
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
	case contracts.TenantDeletion:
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
			if property := schema.Properties[tag]; property != nil && property.Ref != "" &&
				field.Type.Kind() == reflect.Pointer {
				schema.Properties[tag] = &huma.Schema{
					Description: property.Description,
					AnyOf:       []*huma.Schema{{Ref: property.Ref}, {Type: "null"}},
				}
			}
		}
	}
}
