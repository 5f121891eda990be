package web

import (
	"net/http"
	"strconv"
)

// pager is one page of a long list.
type pager struct {
	From, To, Total int // of the items, counted from 0; To is past the last
	Previous, Next  string
}

// First is From as people count.
func (p pager) First() int { return p.From + 1 }

// start returns the first item of the page that r asks for, if there are that many.
func start(r *http.Request, size int) int {
	number, _ := strconv.ParseUint(r.FormValue("page"), 10, 24) // Anything else is the first.
	return (max(int(number), 1) - 1) * size
}

func newPager(r *http.Request, total, size int) pager {
	p := pager{From: min(start(r, size), max(total-1, 0)/size*size), Total: total}
	p.To = min(p.From+size, total)
	link := func(from int) string {
		query := r.URL.Query()
		query.Set("page", strconv.Itoa(from/size+1))
		return "?" + query.Encode()
	}
	if p.From > 0 {
		p.Previous = link(p.From - size)
	}
	if p.To < total {
		p.Next = link(p.To)
	}
	return p
}

func paged[T any](r *http.Request, list []T, size int) ([]T, pager) {
	p := newPager(r, len(list), size)
	return list[p.From:p.To], p
}
