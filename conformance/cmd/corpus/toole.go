package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/gateway/client"
)

// leastNDCG is what plain BM25, with English stemming and stop words, is known to reach, and what all-MiniLM-L6-v2 is.
var leastNDCG = map[contracts.Ranking]float64{contracts.RankedByWords: 0.53, contracts.RankedByMeaning: 0.66}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_-]`)

type embeddingModel struct{ url, name string }

// toolE releases a tool for each description, and asks for each query's tool.
type toolE struct {
	bin   programs.Bin
	work  string
	model embeddingModel
}

// run searches by words, and then starts the server again with the model, as an operator who adds one would.
func (t toolE) run(ctx context.Context, dir string) error {
	descriptions, queries, err := readToolE(dir)
	if err != nil {
		return err
	}
	err = t.withServer(ctx, nil, func(c *client.Client) error {
		for _, name := range slices.Sorted(maps.Keys(descriptions)) {
			if err := releaseDescribed(ctx, c, notInNames.ReplaceAllString(name, "_"), descriptions[name]); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return measureSearch(ctx, c, queries, contracts.RankedByWords)
	})
	if t.model.url == "" {
		fmt.Println("ToolE by meaning: not measured, since there is no -embedding-url")
		return err
	}
	flags := []string{"--embedding-url", t.model.url, "--embedding-model", t.model.name}
	return errors.Join(err, t.withServer(ctx, flags, func(c *client.Client) error {
		if err := programs.AwaitEmbeddings(ctx, c); err != nil {
			return err
		}
		return measureSearch(ctx, c, queries, contracts.RankedByMeaning)
	}))
}

func (t toolE) withServer(ctx context.Context, flags []string, use func(*client.Client) error) error {
	server, err := t.bin.Dev(ctx, os.Stderr, filepath.Join(t.work, "toole"), flags...)
	if err != nil {
		return err
	}
	c, err := client.New(server.Config)
	if err == nil {
		err = use(c)
	}
	return errors.Join(err, server.Stop(syscall.SIGTERM))
}

func measureSearch(ctx context.Context, c *client.Client, queries [][]string, by contracts.Ranking) error {
	var gain float64
	var tools, fallbacks int
	for _, query := range queries {
		found, err := c.Search(ctx, query[0], 5)
		if err != nil {
			return err
		}
		tools = found.Released
		if found.RankedBy != by {
			fallbacks++
		}
		want := notInNames.ReplaceAllString(query[1], "_")
		if at := slices.IndexFunc(found.Hits, func(h contracts.Hit) bool { return h.Tool == want }); at >= 0 {
			gain += 1 / math.Log2(float64(at+2))
		}
	}
	ndcg := gain / float64(len(queries))
	fmt.Printf("ToolE by %s, %d queries over %d tools: nDCG@5 %.3f\n", by, len(queries), tools, ndcg)
	if fallbacks > 0 {
		fmt.Printf("%d of those searches fell back to words\n", fallbacks)
	}
	if ndcg >= leastNDCG[by] {
		return nil
	}
	return fmt.Errorf("nDCG@5 by %s is below %v", by, leastNDCG[by])
}

func readToolE(dir string) (descriptions map[string]string, queries [][]string, err error) {
	tools, errTools := os.ReadFile(filepath.Join(dir, "tools.json"))
	file, errQueries := os.Open(filepath.Join(dir, "queries.csv"))
	if err := errors.Join(errTools, errQueries); err != nil {
		return nil, nil, err
	}
	defer file.Close()
	rows := csv.NewReader(file)
	rows.FieldsPerRecord = 2
	_, errHeader := rows.Read()
	queries, errQueries = rows.ReadAll()
	errTools = strictjson.Unmarshal(tools, &descriptions)
	return descriptions, queries, errors.Join(errHeader, errQueries, errTools)
}

func releaseDescribed(ctx context.Context, c *client.Client, name, description string) error {
	return programs.Ship(ctx, c, client.NewID(), contracts.EvaluationRequest{
		Tool:  name,
		Push:  &contracts.PushRequest{Source: "def run(): pass", Description: description},
		Cases: []contracts.Case{{Input: []byte(`{}`), Succeeds: true}},
	})
}
