package egress

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
)

func echoesRequest(method string) bool {
	return strings.EqualFold(method, http.MethodTrace) || strings.EqualFold(method, "TRACK")
}

// askForMaskable asks for a reply that is neither compressed nor in pieces, in which a secret could be missed.
func askForMaskable(r *http.Request) {
	r.Header.Set("Accept-Encoding", "identity")
	for _, name := range []string{"Range", "Request-Range"} {
		if inBytes(r.Header[name]) {
			r.Header.Del(name)
			r.Header.Del("If-Range")
		}
	}
}

// inBytes tells a range of bytes from one of rows, by which some APIs page.
func inBytes(values []string) bool {
	return strings.Contains(strings.ToLower(strings.Join(values, ",")), "byte")
}

// maskReply returns a reply without the bound secrets, and without trailers.
func (s *secrets) maskReply(from *http.Response, host string) (*http.Response, error) {
	reply := &http.Response{
		StatusCode: from.StatusCode, Status: fmt.Sprintf("%d %s", from.StatusCode, http.StatusText(from.StatusCode)),
		Proto: from.Proto, ProtoMajor: from.ProtoMajor, ProtoMinor: from.ProtoMinor,
		Header: http.Header{}, ContentLength: from.ContentLength,
	}
	overwriter := s.overwriter()
	for name, values := range from.Header {
		if overwriter.InName(name) {
			continue
		}
		for _, value := range values {
			reply.Header[name] = append(reply.Header[name], overwriter.String(value))
		}
	}
	body, readable := plainBody(from)
	if !readable {
		from.Body.Close()
		const format = "%s answered in an encoding or in a range that the proxy cannot search for a bound secret"
		return nil, deny(http.StatusBadGateway, format, host)
	}
	if body != from.Body {
		reply.ContentLength = -1
		reply.Header.Del("Content-Length")
		reply.Header.Del("Content-Encoding")
	}
	reply.Body = readCloser{overwriter.Reader(body), from.Body}
	return reply, nil
}

// plainBody undoes gzip, which some hosts use even when asked not to.
func plainBody(reply *http.Response) (_ io.Reader, ok bool) {
	inPieces := reply.StatusCode == http.StatusPartialContent &&
		(inBytes(reply.Header["Content-Range"]) || inBytes(reply.Header["Content-Type"]))
	if inPieces || reply.StatusCode == http.StatusSwitchingProtocols {
		return nil, false
	}
	switch encoding := strings.ToLower(strings.Join(reply.Header["Content-Encoding"], ",")); {
	case encoding == "" || encoding == "identity" || reply.Body == http.NoBody:
		return reply.Body, true
	case encoding == "gzip":
		plain, err := gzip.NewReader(reply.Body)
		return plain, err == nil
	}
	return nil, false
}

type readCloser struct {
	io.Reader
	io.Closer
}
