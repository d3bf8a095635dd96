package contracts

// Page is part of a list. Next is the cursor of the following part, if any.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitzero"`
}

// PageRequest asks for part of a list. The zero value asks for the first.
type PageRequest struct {
	Cursor string
	Limit  int
}

// Size is the most items that the page may hold.
func (r PageRequest) Size() int {
	if r.Limit <= 0 {
		return 100
	}
	return min(r.Limit, 1000)
}

// AllPages reads a list to its end.
func AllPages[T any](read func(PageRequest) (Page[T], error)) (all []T, err error) {
	for request := (PageRequest{}); ; {
		page, err := read(request)
		all, request.Cursor = append(all, page.Items...), page.Next
		if err != nil || page.Next == "" {
			return all, err
		}
	}
}
