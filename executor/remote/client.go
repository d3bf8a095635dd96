package remote

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/memo"
	"github.com/qilbee-tools/platform/internal/tracing"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// Connector reaches executors over one pool of connections.
type Connector struct{ transport *http.Transport }

// NewConnector returns a connector that trusts roots, or if that is nil, the system's.
func NewConnector(roots *x509.CertPool) Connector {
	// HTTP/1 only, because Go's HTTP/2 resends requests by itself (I2). It uses
	// no proxy, and drops an idle connection before a server would.
	transport := &http.Transport{
		Protocols: new(http.Protocols), TLSClientConfig: &tls.Config{RootCAs: roots},
		MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second, DisableCompression: true,
	}
	transport.Protocols.SetHTTP1(true)
	return Connector{transport}
}

type client struct {
	Connector
	base, credential string
	leases           memo.Cache[leaseKey, lease]
}

// Connect returns the executor at a URL. It sends nothing yet. No request is
// ever sent twice, and no redirect is followed. It is also an executor.FileStore, an
// executor.EventSource and an executor.Drainer, whose methods work if its Info has those features.
func (c Connector) Connect(address, credential string) (executor.Executor, error) {
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "":
		return nil, contracts.InvalidRequest.Errorf(
			"an executor's URL looks like https://HOST:PORT, with no credential or query in it",
		)
	case !contracts.IsSecureURL(parsed):
		return nil, contracts.InvalidRequest.Errorf("an executor's URL must use HTTPS unless it is on loopback")
	}
	return &client{Connector: c, base: strings.TrimSuffix(address, "/"), credential: credential}, nil
}

func (c *client) Info(ctx context.Context) (executor.Info, error) {
	return post[executor.Info](ctx, c, pathInfo, nothing{})
}

func (c *client) Describe(ctx context.Context, request executor.DescribeRequest) (executor.Description, error) {
	return post[executor.Description](ctx, c, pathDescribe, request)
}

func (c *client) Status(ctx context.Context, query executor.Query) (contracts.Report, error) {
	return post[contracts.Report](ctx, c, pathStatus, query)
}

func (c *client) Cancel(ctx context.Context, query executor.Query) (contracts.Report, error) {
	return post[contracts.Report](ctx, c, pathCancel, query)
}

func (c *client) Answer(ctx context.Context, answer executor.Answer) error {
	_, err := post[nothing](ctx, c, pathAnswer, answer)
	return err
}

func (c *client) Unacknowledged(ctx context.Context, after string) ([]contracts.Ticket, error) {
	reply, err := post[unacknowledgedReply](ctx, c, pathUnacknowledged, unacknowledgedRequest{after})
	return reply.Tickets, err
}

func (c *client) Acknowledge(ctx context.Context, acknowledgement executor.Acknowledgement) error {
	_, err := post[nothing](ctx, c, pathAcknowledge, acknowledgement)
	return err
}

func (c *client) Recall(ctx context.Context, after executor.Position) (executor.Recollection, error) {
	return post[executor.Recollection](ctx, c, pathRecall, after)
}

func (c *client) Events(ctx context.Context, query executor.EventQuery) (executor.Events, error) {
	return post[executor.Events](ctx, c, pathEvents, query)
}

func (c *client) CheckIn(ctx context.Context, checkIn executor.CheckIn) (executor.StopProgress, error) {
	return post[executor.StopProgress](ctx, c, pathCheckIn, checkIn)
}

func clientSpan(ctx context.Context, path string) (context.Context, trace.Span) {
	return tracing.Continue(ctx, "executor "+path, trace.SpanKindClient)
}

func post[Reply any](ctx context.Context, c *client, path string, message any) (Reply, error) {
	var reply Reply
	ctx, span := clientSpan(ctx, path)
	defer span.End()
	parts, err := strictjson.MarshalParts(message)
	if err != nil {
		return reply, err
	}
	response, err := c.send(ctx, path, jsonType, parts.Reader(), int64(parts.Len()))
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	// A caller's claim is for a report. Under any other message, it is that of the caller's own request.
	claim := context.Background()
	var report *contracts.Report
	switch typed := any(&reply).(type) {
	case *contracts.Report:
		claim, report = ctx, typed
	case *DispatchReply:
		claim, report = ctx, &typed.Report
	}
	body, err := transfer.Read(claim, response.Body, response.ContentLength, maxMessage)
	if err != nil {
		return reply, err
	}
	err = strictjson.UnmarshalInPlace(body, &reply)
	if err == nil && report != nil {
		report.Misfit = func() error { return reportMisfit(body, &reply) }
	}
	return reply, err
}

// send posts a body once. Any response but 200 is an error.
func (c *client) send(ctx context.Context, path, mediaType string, body io.Reader, size int64) (*http.Response, error) {
	if size == 0 {
		body = nil // or its length would count as unknown
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+path, body)
	if err != nil {
		return nil, err
	}
	request.ContentLength = size
	request.GetBody = nil // what cannot be read again cannot be sent again
	request.Header.Set("Authorization", "Bearer "+c.credential)
	request.Header.Set("Content-Type", mediaType)
	tracing.Inject(ctx, request.Header)

	// Redirects are the work of http.Client, which is left out.
	response, err := c.transport.RoundTrip(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	said, err := transfer.Read(context.Background(), response.Body, response.ContentLength, maxMessage)
	if err != nil {
		return nil, err
	}
	if refusal, ok := problem.Parse(response.Header, said); ok {
		return nil, refusal
	}
	return nil, fmt.Errorf("the executor answered with status %d", response.StatusCode)
}
