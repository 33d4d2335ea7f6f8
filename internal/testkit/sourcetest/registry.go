package sourcetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"
	"oras.land/oras-go/v2/content"
)

const hardLinkMark = "\x00hard link:"

// HardLink returns the content that makes a file of an artifact a hard link, to a path from the top.
func HardLink(target string) string { return hardLinkMark + target }

// Registry is an OCI registry with one repository, named stacks.
type Registry struct {
	t         testing.TB
	handler   http.Handler
	address   string
	downloads atomic.Int64
}

// NewRegistry serves an empty registry until the test ends.
func NewRegistry(t testing.TB) *Registry {
	r := &Registry{t: t, handler: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.address = server.Listener.Addr().String()
	return r
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/blobs/") {
		r.downloads.Add(1)
	}
	r.handler.ServeHTTP(w, request)
}

// URL is the repository's oci:// address.
func (r *Registry) URL() string { return "oci://" + r.address + "/stacks" }

// Downloads counts the blobs that were asked for.
func (r *Registry) Downloads() int { return int(r.downloads.Load()) }

// Push stores the files as flux push artifact does, and returns the manifest's digest.
func (r *Registry) Push(tag string, files map[string]string) (digest string) {
	layer := r.pushBlob("application/vnd.cncf.flux.content.v1.tar+gzip", r.archive(files))
	manifest := ocispec.Manifest{
		MediaType: ocispec.MediaTypeImageManifest,
		Config:    r.pushBlob("application/vnd.cncf.flux.config.v1+json", []byte("{}")),
		Layers:    []ocispec.Descriptor{layer},
	}
	manifest.SchemaVersion = 2
	text, err := json.Marshal(manifest)
	require.NoError(r.t, err)
	r.send(http.MethodPut, "manifests/"+tag, manifest.MediaType, text)
	return content.NewDescriptorFromBytes(manifest.MediaType, text).Digest.String()
}

func (r *Registry) pushBlob(mediaType string, body []byte) ocispec.Descriptor {
	d := content.NewDescriptorFromBytes(mediaType, body)
	r.send(http.MethodPost, "blobs/uploads/?digest="+d.Digest.String(), "application/octet-stream", body)
	return d
}

func (r *Registry) send(method, path, contentType string, body []byte) {
	request := httptest.NewRequestWithContext(r.t.Context(), method, "/v2/stacks/"+path, bytes.NewReader(body))
	answer := httptest.NewRecorder()
	request.Header.Set("Content-Type", contentType)
	r.handler.ServeHTTP(answer, request)
	require.Equal(r.t, http.StatusCreated, answer.Code, answer.Body.String())
}

func (r *Registry) archive(files map[string]string) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}
		if target, isLink := strings.CutPrefix(files[name], linkMark); isLink {
			header.Typeflag = tar.TypeSymlink
			header.Linkname = target
			header.Size = 0
		}
		if target, isLink := strings.CutPrefix(files[name], hardLinkMark); isLink {
			header.Typeflag = tar.TypeLink
			header.Linkname = target
			header.Size = 0
		}
		require.NoError(r.t, archive.WriteHeader(header))
		_, err := io.WriteString(archive, files[name][:header.Size])
		require.NoError(r.t, err)
	}
	require.NoError(r.t, archive.Close())
	require.NoError(r.t, zipped.Close())
	return out.Bytes()
}
