package main

import (
	"github.com/spf13/pflag"

	"github.com/qilbee-tools/platform/refserver/config"
)

const embeddingKeyVariable = "QILBEED_EMBEDDING_KEY"

func embeddingFlags(flags *pflag.FlagSet, settings *config.Embedding) {
	flags.StringVar(&settings.URL, "embedding-url", "",
		"an OpenAI-compatible base `URL`, for search by meaning; its key, if any, is "+embeddingKeyVariable)
	flags.StringVar(&settings.Model, "embedding-model", "", "the `name` of the model at --embedding-url")
}
