package runtime

// Handle is an index into the host's table of resources. The canonical ABI never gives out 0, so
// that stands for a resource that was dropped or handed over.
type Handle struct{ index int32 }

func MakeHandle(index int32) *Handle { return &Handle{index} }

func (h *Handle) Set(index int32) { h.index = index }

// Use gives the index for a call that borrows the resource.
func (h *Handle) Use() int32 {
	if h.index == 0 {
		panic("stipend: a resource of the host was used after its end")
	}
	return h.index
}

// Take gives the index for a call that consumes the resource.
func (h *Handle) Take() int32 {
	defer h.Set(0)
	return h.Use()
}

// TakeOrNil is Take for dropping, which may happen twice: the second time it gives 0.
func (h *Handle) TakeOrNil() int32 {
	defer h.Set(0)
	return h.index
}
