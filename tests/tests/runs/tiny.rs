//! Guests written in the text format, for what no compiler would emit and for files that must stay small.

/// A task that records its input as a receipt for 10 input and 5 output tokens at a cent, and returns it.
/// `fields` go into its core module, and `first` runs before all else.
pub(crate) fn source(fields: &str, first: &str) -> String {
    format!(
        r#"(component
  (import "stipend:task/budget@0.1.0" (instance $budget
    (type $record (record (field "input" u64) (field "cached" u64) (field "cache-written" u64) (field "output" u64)
      (field "provider" (option string)) (field "model" (option string)) (field "cost" (option u64))
      (field "complete" bool)))
    (export "usage" (type $usage (eq $record)))
    (export "report-usage-once" (func (param "receipt" string) (param "usage" $usage) (result bool)))))
  (core module $heap
    (memory (export "memory") 1)
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024)))
  (core instance $heap (instantiate $heap))
  (alias core export $heap "memory" (core memory $memory))
  (alias core export $heap "realloc" (core func $realloc))
  (core func $report (canon lower (func $budget "report-usage-once") (memory $memory)))
  (core module $main
    (import "host" "memory" (memory 1))
    (import "host" "report" (func $report
      (param i32 i32 i64 i64 i64 i64 i32 i32 i32 i32 i32 i32 i32 i64 i32) (result i32)))
    {fields}
    (func (export "run") (param $text i32) (param $length i32) (result i32)
      {first}
      (drop (call $report (local.get $text) (local.get $length)
        (i64.const 10) (i64.const 0) (i64.const 0) (i64.const 5)
        (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)
        (i32.const 1) (i64.const 10000000) (i32.const 1)))
      (i32.store (i32.const 24) (local.get $text))
      (i32.store (i32.const 28) (local.get $length))
      (i32.const 16)))
  (core instance $main (instantiate $main
    (with "host" (instance (export "memory" (memory $memory)) (export "report" (func $report))))))
  (type $failure (record (field "message" string) (field "code" (option string)) (field "retryable" bool)
    (field "retry-after-ms" (option u64))))
  (func $run (param "input" string) (result (result string (error $failure)))
    (canon lift (core func $main "run") (memory $memory) (realloc $realloc)))
  (instance $handler (export "failure" (type $failure)) (export "run" (func $run)))
  (export "stipend:task/handler@0.1.0" (instance $handler)))"#
    )
}

pub(crate) fn guest(fields: &str, first: &str) -> Vec<u8> {
    wat::parse_str(source(fields, first)).unwrap()
}
