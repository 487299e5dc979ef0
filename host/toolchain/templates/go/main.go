package main

import "stipend"

type Input struct {
	Name string `json:"name"`
}

func greet(input Input) (map[string]string, error) {
	// Report what you spend yourself. The host counts calls to a configured provider.
	stipend.ReportUsage(stipend.Usage{Input: 10, Output: 5})
	return map[string]string{"greeting": "Hello, " + input.Name + "!"}, nil
}

func main() { stipend.Run(greet) }
