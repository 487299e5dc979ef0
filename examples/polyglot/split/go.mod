module tasks/split

go 1.25.0

require stipend v0.0.0

replace stipend => ./.stipend/sdk
