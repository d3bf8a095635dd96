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

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/gateway/client"
)

// leastNDCG is what plain BM25, with English stemming and stop words, is known to reach.
const leastNDCG = 0.53

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// checkSearch releases a tool for each description, and asks for each query's tool.
func checkSearch(ctx context.Context, server client.Config, dir string) error {
	server.Scope = "toole"
	c, errClient := client.New(server)
	descriptions, queries, errRead := readToolE(dir)
	if err := errors.Join(errClient, errRead); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(descriptions)) {
		if err := releaseDescribed(ctx, c, notInNames.ReplaceAllString(name, "_"), descriptions[name]); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	var gain float64
	for _, query := range queries {
		found, err := c.Search(ctx, query[0], 5)
		if err != nil {
			return err
		}
		want := notInNames.ReplaceAllString(query[1], "_")
		if at := slices.IndexFunc(found.Hits, func(h contracts.Hit) bool { return h.Tool == want }); at >= 0 {
			gain += 1 / math.Log2(float64(at+2))
		}
	}
	ndcg := gain / float64(len(queries))
	fmt.Printf("ToolE, %d queries over %d tools: nDCG@5 %.3f\n", len(queries), len(descriptions), ndcg)
	if ndcg >= leastNDCG {
		return nil
	}
	return fmt.Errorf("nDCG@5 is below %v", leastNDCG)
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
