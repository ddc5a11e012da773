// Package httpapi serves the two HTTP APIs that openapi.yaml describes. It does
// not authenticate: on AWS, the function URLs do.
package httpapi

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// replyMargin is kept before a Lambda's deadline, so that a caller hears
	// "try again" and not a dropped connection.
	replyMargin = time.Second
	// maxRequestTime bounds a request where nothing else does.
	maxRequestTime = 30 * time.Second
)

// An endpoint returns the status and body of its answer, or an error.
type endpoint func(r *http.Request) (status int, body any, err error)

// routes holds endpoints by path pattern and method.
type routes map[string]map[string]endpoint

func (rs routes) handler(log *slog.Logger) http.Handler {
	mux := http.NewServeMux()
	for path, methods := range rs {
		allow := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			answer, ok := methods[r.Method]
			if !ok {
				w.Header().Set("Allow", allow)
				writeProblem(w, http.StatusMethodNotAllowed, "this path takes "+allow)
				return
			}
			unescapeWildcards(r)
			serve(w, r, answer, log)
		})
	}
	paths := strings.Join(slices.Sorted(maps.Keys(rs)), ", ")
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		writeProblem(w, http.StatusNotFound,
			fmt.Sprintf("no such path; there are %s, with a / in an id written %%2F", paths))
	})
	// The mux takes a segment that is an escaped slash for a trailing one, so it
	// gets the path as it was sent, and unescapeWildcards does the rest.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path, r.URL.RawPath = r.URL.EscapedPath(), ""
		mux.ServeHTTP(w, r)
	})
}

var wildcard = regexp.MustCompile(`\{(\w+)\}`)

func unescapeWildcards(r *http.Request) {
	for _, match := range wildcard.FindAllStringSubmatch(r.Pattern, -1) {
		value, _ := url.PathUnescape(r.PathValue(match[1])) // EscapedPath gives only valid escapes
		r.SetPathValue(match[1], value)
	}
}

func serve(w http.ResponseWriter, r *http.Request, answer endpoint, log *slog.Logger) {
	limit := maxRequestTime
	if deadline, ok := r.Context().Deadline(); ok {
		limit = max(time.Until(deadline)-replyMargin, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(r.Context(), limit)
	defer cancel()

	status, body, err := answer(r.WithContext(ctx))
	if err == nil {
		write(w, status, "application/json", body)
		return
	}
	status = statusOf(err)
	if status >= http.StatusInternalServerError {
		log.ErrorContext(ctx, "request failed", "method", r.Method, "route", r.Pattern, "cause", err)
	}
	writeProblem(w, status, err.Error())
}

func write(w http.ResponseWriter, status int, contentType string, body any) {
	text, encoded := body.(jsontext.Value)
	if !encoded {
		text, _ = json.Marshal(body, jsontext.AllowInvalidUTF8(true)) // our own types cannot fail otherwise
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // a caller who has gone cannot be told
}
