package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/refserver/embedding/embeddingtest"
)

// pageSize is also how many tools and receipts the empty database starts with.
// With fewer, its first pages would be shorter, and the ratio would measure that.
var pageSize = contracts.PageRequest{}.Size()

// scale compares two live servers, of which one has a full database.
func (b *bench) scale(ctx context.Context) error {
	// The mock takes next to no time, and a search still pays for the request to it.
	model := httptest.NewServer(new(embeddingtest.Model))
	defer model.Close()
	empty, err := b.startFilledServer(ctx, model.URL, pageSize, pageSize)
	if err != nil {
		return err
	}
	full, err := b.startFilledServer(ctx, model.URL, max(b.receipts, pageSize), max(b.tools, pageSize))
	if err != nil {
		return err
	}
	alike := func(title string, onFull, onEmpty operation) comparison {
		subject, baseline := party{name: "full", do: onFull}, party{name: "empty", do: onEmpty}
		return comparison{"scale, p50 of " + title, p50, subject, baseline, atMost(1.25)}
	}
	lists := func(title string, filter contracts.CallFilter) comparison {
		return alike(title, full.listCalls(filter), empty.listCalls(filter))
	}
	call := func(name string, s *filledServer) party { return s.party(name, trivialTool.calls(s.client)) }
	search := func(by contracts.Ranking) comparison {
		subject := party{name: "search", do: func(ctx context.Context) error { return full.search(ctx, by) }}
		return comparison{
			"scale, p50 of a search by " + string(by),
			p50,
			subject,
			call("warm Python call", full),
			atMost(2),
		}
	}
	// Short turns, because the measures are many and the filling is slow.
	err = b.compare(
		ctx,
		b.turn/4,
		alike("a status", full.status(pageSize), empty.status(pageSize)),
		alike("a status of any receipt", full.status(full.receipts), empty.status(pageSize)),
		alike("the first page of tools", full.listTools, empty.listTools),
		lists("the first page of calls", contracts.CallFilter{}),
		lists("a page of one tool's calls", contracts.CallFilter{Tool: trivialTool.name}),
		lists(
			"a page of one caller's successes",
			contracts.CallFilter{Caller: "admin", State: contracts.StateSucceeded},
		),
		lists("a page of failures, with none", contracts.CallFilter{State: contracts.StateFailed}),
		comparison{"scale, p50 of a call", p50, call("full", full), call("empty", empty), atMost(1.25)},
		search(contracts.RankedByMeaning),
	)
	if err != nil {
		return err
	}
	model.Close()
	if err := b.compare(ctx, b.turn/4, search(contracts.RankedByWords)); err != nil {
		return err
	}
	if err := full.countCopies(ctx); err != nil {
		return err
	}
	usage := party{name: "usage", do: full.monthlyUsage}
	return b.compare(ctx, b.turn/4,
		comparison{"scale, p50 of a month's usage", p50, usage, call("warm Python call", full), atMost(10)})
}

// countCopies has the server count its calls again from the first, since the copies sort before its position.
func (s *filledServer) countCopies(ctx context.Context) error {
	const rewind = `UPDATE recent_records SET version = version + 1, due = 0,
		value = convert_to((convert_from(value, 'UTF8')::jsonb - 'position')::text, 'UTF8') WHERE kind = 'meter_account'`
	start := time.Now()
	if err := s.execute(rewind)(ctx); err != nil {
		return err
	}
	uncounted, _ := wait.Poll(ctx, 10*time.Minute, time.Second, func() (error, bool, error) {
		err := s.monthlyUsage(ctx)
		return err, err == nil, nil
	})
	if uncounted != nil {
		return uncounted
	}
	detail("counted", "%d receipts in %.0fs", s.receipts, time.Since(start).Seconds())
	return s.db.catchUp(ctx)
}

func (s *filledServer) monthlyUsage(ctx context.Context) error {
	month, err := s.client.MonthlyUsage(ctx, "operator", "")
	if err == nil && month.Total.Calls < int64(s.receipts) {
		err = fmt.Errorf("the month has %d calls, and not %d", month.Total.Calls, s.receipts)
	}
	return err
}

func (b *bench) startFilledServer(ctx context.Context, modelURL string, receipts, tools int) (*filledServer, error) {
	running, err := b.startServer(ctx, "--embedding-url", modelURL, "--embedding-model", "mock")
	if err != nil {
		return nil, err
	}
	s := &filledServer{server: running, receipts: receipts, descriptions: describe(tools)}
	if err := s.fill(ctx); err != nil {
		return nil, err
	}
	return s, programs.AwaitEmbeddings(ctx, s.client)
}

// status reads one of so many receipts, which are spread over all the copies. The fewer, the more a cache helps.
func (s *filledServer) status(among int) operation {
	return func(ctx context.Context) error {
		id := s.copiedID(rand.IntN(among) * (s.receipts / among))
		receipt, err := s.client.Status(ctx, id, 0)
		if err != nil {
			return err
		}
		return trivialTool.checkReceipt(id, modelQuestion, receipt)
	}
}

func (s *filledServer) listTools(ctx context.Context) error {
	page, err := s.client.ToolsPage(ctx, contracts.PageRequest{})
	byName := func(a, b contracts.Tool) int { return strings.Compare(a.Name, b.Name) }
	if err == nil && (len(page.Items) != pageSize || !slices.IsSortedFunc(page.Items, byName)) {
		err = fmt.Errorf("a page of %d tools is not the first %d by name", len(page.Items), pageSize)
	}
	return err
}

func (s *filledServer) listCalls(filter contracts.CallFilter) operation {
	want := pageSize
	if filter.State == contracts.StateFailed {
		want = 0
	}
	return func(ctx context.Context) error {
		page, err := s.client.Calls(ctx, filter, contracts.PageRequest{})
		failed := func(c contracts.CallSummary) bool { return c.State != contracts.StateSucceeded }
		if err == nil && (len(page.Items) != want || slices.ContainsFunc(page.Items, failed)) {
			err = fmt.Errorf("a page of %d calls is not %d that succeeded", len(page.Items), want)
		}
		return err
	}
}

// search asks for ten hits on the first four words of any tool's description.
func (s *filledServer) search(ctx context.Context, by contracts.Ranking) error {
	words := strings.Fields(s.descriptions[rand.IntN(len(s.descriptions))])[:4]
	found, err := s.client.Search(ctx, strings.Join(words, " "), 10)
	inBestHit := func(word string) bool { return strings.Contains(found.Hits[0].Description, word) }
	switch {
	case err != nil:
		return err
	case found.RankedBy != by:
		return fmt.Errorf("the search ranked by %s: %s", found.RankedBy, found.Fallback)
	case found.Released < len(s.descriptions):
		return fmt.Errorf("search knows of only %d tools", found.Released)
	case len(found.Hits) == 0 || !slices.ContainsFunc(words, inBestHit):
		return fmt.Errorf("the best of %d hits has none of the words %q", len(found.Hits), words)
	}
	return nil
}

// describe makes up descriptions of 8 to 31 words. As in prose, a few words are everywhere and most are rare.
func describe(tools int) []string {
	syllables := strings.Fields("ba do fu ga ko lu ma no pu ra so tu va zo bu da fo gu ka lo")
	random, base := rand.New(rand.NewPCG(1, 1)), uint64(len(syllables))
	vocabulary := rand.NewZipf(random, 1.05, 2, base*base*base-1)
	descriptions := make([]string, tools)
	for i := range descriptions {
		words := make([]string, 8+random.IntN(24))
		for j := range words {
			n := vocabulary.Uint64()
			words[j] = syllables[n%base] + syllables[n/base%base] + syllables[n/base/base]
		}
		descriptions[i] = strings.Join(words, " ")
	}
	return descriptions
}
