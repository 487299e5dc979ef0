;; The smallest task: it returns the ten digits of its data, which each copy has its own of.
(component
  (core module $task
    (memory (export "memory") 1)
    ;; `ok`, then the address and the length of its text.
    (data (i32.const 0) "\00\00\00\00\00\00\00\00\40\00\00\00\0a\00\00\00")
    (data (i32.const 64) "0000000000")
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024))
    (func (export "run") (param i32 i32) (result i32) (i32.const 0)))
  (core instance $task (instantiate $task))
  (type $failure (record (field "message" string) (field "code" (option string)) (field "retryable" bool)
    (field "retry-after-ms" (option u64))))
  (func $run (param "input" string) (result (result string (error $failure)))
    (canon lift (core func $task "run") (memory (core memory $task "memory")) (realloc (core func $task "realloc"))))
  (instance $handler (export "failure" (type $failure)) (export "run" (func $run)))
  (export "stipend:task/handler@0.1.0" (instance $handler)))
