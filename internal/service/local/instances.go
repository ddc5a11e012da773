package local

import (
	"net/http"
	"sync"
)

// instances serves HTTP as Lambda does: an instance has one request at a time, and
// a request that finds none idle starts another. So requests share no transaction.
type instances struct {
	start func() (http.Handler, error)

	mu   sync.Mutex
	idle []http.Handler
}

// newInstances starts the first at once, so that a wrong setting shows before any request.
func newInstances(start func() (http.Handler, error)) (*instances, error) {
	first, err := start()
	return &instances{start: start, idle: []http.Handler{first}}, err
}

func (in *instances) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	instance, err := in.take()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	instance.ServeHTTP(w, r)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.idle = append(in.idle, instance)
}

func (in *instances) take() (http.Handler, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.idle) == 0 {
		return in.start()
	}
	last := in.idle[len(in.idle)-1]
	in.idle = in.idle[:len(in.idle)-1]
	return last, nil
}
