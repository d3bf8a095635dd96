package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/transfer"
)

const (
	// maxLinks and maxImages are of one result, and maxImageBytes is of its images together.
	maxLinks, maxImages = 20, 4
	maxImageBytes       = 2 << 20
	maxResourceBytes    = 4 << 20
	// fileCopies is about how often a file is held over on its way out as base64.
	fileCopies = 8

	// A file is named by its call, whose receipt says how large it is before any of it is read.
	callsURI = "qilbee://calls/"
	// firstWithLinks is the first version of the protocol that has resource links.
	firstWithLinks = "2025-06-18"
)

// imageTypes are those that models' APIs take.
var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

func fileTemplate() *sdk.ResourceTemplate {
	return &sdk.ResourceTemplate{
		Name:        "file",
		URITemplate: callsURI + "{invocation_id}/files/{position}",
		Description: "A file that a call returned. Positions start at 0.",
	}
}

// fileContent links to a call's files, and shows its first images.
func (s Server) fileContent(ctx context.Context, r reply, version string) (content []sdk.Content) {
	images, imageBytes := 0, int64(0)
	for i, file := range r.files[:min(len(r.files), maxLinks)] {
		uri := fmt.Sprintf("%s%s/files/%d", callsURI, url.QueryEscape(r.call), i)
		var link sdk.Content = &sdk.ResourceLink{URI: uri, Name: file.Name, MIMEType: file.MediaType, Size: &file.Size}
		if version < firstWithLinks {
			link = &sdk.TextContent{Text: fmt.Sprintf("The file %q is the resource %s", file.Name, uri)}
		}
		content = append(content, link)
		if !slices.Contains(imageTypes, file.MediaType) || images == maxImages || imageBytes+file.Size > maxImageBytes {
			continue
		}
		images, imageBytes = images+1, imageBytes+file.Size
		// A model's API refuses a whole conversation over an image that is not of its stated type.
		data, err := s.download(ctx, file, imageBytes)
		if err == nil && http.DetectContentType(data) == file.MediaType {
			content = append(content, &sdk.ImageContent{Data: data, MIMEType: file.MediaType})
		}
	}
	return content
}

// download reads a file, once there is room for a result with that many bytes of files.
func (s Server) download(ctx context.Context, file contracts.File, total int64) ([]byte, error) {
	if err := transfer.Resize(ctx, fileCopies*int(total)); err != nil {
		return nil, err
	}
	data := bytes.NewBuffer(make([]byte, 0, file.Size))
	err := s.Client.Download(ctx, file, data)
	return data.Bytes(), err
}

func (s Server) readResource(ctx context.Context, request *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
	uri := request.Params.URI
	file, err := s.fileAt(ctx, uri)
	if file.Size > maxResourceBytes {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf(
			"the file is %d bytes, over the limit of %s for a resource; give its file object to another tool",
			file.Size, contracts.FormatBytes(maxResourceBytes))}
	}
	var data []byte
	if err == nil {
		data, err = s.download(ctx, file, file.Size)
	}
	if errors.Is(err, contracts.NotFound) || errors.Is(err, contracts.Forbidden) {
		return nil, sdk.ResourceNotFoundError(uri)
	}
	contents := &sdk.ResourceContents{URI: uri, MIMEType: file.MediaType, Blob: data}
	if len(data) > 0 && isText(file.MediaType) && utf8.Valid(data) {
		contents.Text, contents.Blob = string(data), nil
	}
	return &sdk.ReadResourceResult{
		Cacheable: sdk.Cacheable{CacheScope: "private"}, Contents: []*sdk.ResourceContents{contents},
	}, err
}

func (s Server) fileAt(ctx context.Context, uri string) (none contracts.File, _ error) {
	escaped, number, _ := strings.Cut(strings.TrimPrefix(uri, callsURI), "/files/")
	id, idErr := url.QueryUnescape(escaped)
	position, err := strconv.Atoi(number)
	if idErr != nil || err != nil || id == "" {
		return none, contracts.NotFound
	}
	receipt, err := s.status(ctx, id, 0)
	if err != nil {
		return none, err
	}
	if position < 0 || position >= len(receipt.Files) {
		return none, contracts.NotFound
	}
	return receipt.Files[position], nil
}

func isText(mediaType string) bool {
	return strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "json") ||
		strings.HasSuffix(mediaType, "+xml") || mediaType == "application/xml"
}
