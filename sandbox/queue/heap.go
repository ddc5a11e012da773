package queue

import "container/heap"

// A slot is a message's place in one heap.
type slot struct {
	key   int64
	index int // counted from 1; 0 when outside
}

// messageHeap keeps the message with the lowest key on top, and can remove any.
type messageHeap struct {
	items []*stored
	slot  func(*stored) *slot
}

func (h *messageHeap) add(m *stored, key int64) {
	h.slot(m).key = key
	heap.Push(h, m)
}

func (h *messageHeap) remove(m *stored) {
	if i := h.slot(m).index; i > 0 {
		heap.Remove(h, i-1)
	}
}

// due returns the top message if its key is at most limit, else nil.
func (h *messageHeap) due(limit int64) *stored {
	if len(h.items) == 0 || h.slot(h.items[0]).key > limit {
		return nil
	}
	return h.items[0]
}

func (h *messageHeap) Len() int { return len(h.items) }

func (h *messageHeap) Less(i, j int) bool {
	a, b := h.items[i], h.items[j]
	if x, y := h.slot(a).key, h.slot(b).key; x != y {
		return x < y
	}
	return a.Receipt.serial < b.Receipt.serial
}

func (h *messageHeap) Swap(i, j int) {
	h.items[i], h.items[j] = h.items[j], h.items[i]
	h.slot(h.items[i]).index, h.slot(h.items[j]).index = i+1, j+1
}

func (h *messageHeap) Push(x any) {
	m := x.(*stored)
	h.items = append(h.items, m)
	h.slot(m).index = len(h.items)
}

func (h *messageHeap) Pop() any {
	last := len(h.items) - 1
	m := h.items[last]
	h.items[last], h.items = nil, h.items[:last]
	h.slot(m).index = 0
	return m
}
