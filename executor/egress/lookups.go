package egress

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// serveLookups is a DNS server over TCP. Granted names are in /etc/hosts, so it knows
// no name and asks nobody. It is there so that the receipt shows what was refused.
func (p *Proxy) serveLookups(_ context.Context, tool net.Conn) {
	for {
		var size uint16
		if binary.Read(tool, binary.BigEndian, &size) != nil {
			return
		}
		query := make([]byte, size)
		if _, err := io.ReadFull(tool, query); err != nil {
			return
		}
		reply, err := p.answerLookup(query)
		if err != nil {
			return
		}
		framed := binary.BigEndian.AppendUint16(nil, uint16(len(reply))) //nolint:gosec // it holds one name
		if _, err := tool.Write(append(framed, reply...)); err != nil {
			return
		}
	}
}

func (p *Proxy) answerLookup(query []byte) ([]byte, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	reply := dnsmessage.Message{Header: header, Questions: []dnsmessage.Question{question}}
	reply.Response, reply.RecursionAvailable, reply.RCode = true, true, dnsmessage.RCodeNameError

	// A client that wants IPv6 too asks here about a name that /etc/hosts has for IPv4.
	name := strings.TrimSuffix(strings.ToLower(question.Name.String()), ".")
	known := name == "localhost" || name == "sandbox" ||
		slices.ContainsFunc(p.Hosts, func(host string) bool { return nameOf(host) == name })
	switch {
	case known:
		reply.RCode = dnsmessage.RCodeSuccess
	case question.Type == dnsmessage.TypeA || question.Type == dnsmessage.TypeAAAA:
		p.refuse(name)
	}
	return reply.Pack()
}
