module stipend

go 1.25.0
