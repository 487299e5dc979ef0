//! Components in the text format, which call the host as no SDK would.

/// Where [`filled`] puts its bytes.
pub(crate) const TEXT: &str = "(i32.const 65536)";

/// A task that runs `code` and returns its input. `fields` go into its core module, and `parts` beside that.
pub(crate) fn source(parts: &str, fields: &str, code: &str) -> String {
    include_str!("task.wat").replace("(;parts;)", parts).replace("(;fields;)", fields).replace("(;code;)", code)
}

pub(crate) fn made_of(parts: &str, fields: &str, code: &str) -> Vec<u8> {
    wat::parse_str(source(parts, fields, code)).unwrap()
}

pub(crate) fn doing(code: &str) -> Vec<u8> {
    made_of("", "", code)
}

/// Code that writes `bytes` letters at [`TEXT`].
pub(crate) fn filled(bytes: usize) -> String {
    let pages = bytes.div_ceil(1 << 16);
    format!("(drop (memory.grow (i32.const {pages}))) (memory.fill {TEXT} (i32.const 97) (i32.const {bytes}))")
}

/// Code that does `code` so many times, counting in `$round`.
pub(crate) fn times(count: usize, code: &str) -> String {
    format!(
        "(local.set $round (i32.const 0)) (loop {code} \
         (br_if 0 (i32.lt_u (local.tee $round (i32.add (local.get $round) (i32.const 1))) (i32.const {count}))))"
    )
}

/// Code that makes a request, and sets a `part` of it to `bytes` of [`TEXT`]. It gives 1 if that is refused.
pub(crate) fn request_with(part: &str, bytes: usize) -> String {
    let (case, first) = match part {
        "method" => (9, 'a'),
        "path" => (1, '/'),
        _ => (1, 'a'),
    };
    format!(
        "(i32.store8 {TEXT} (i32.const {})) \
         (call ${part} (call $request (call $fields)) (i32.const {case}) {TEXT} (i32.const {bytes}))",
        first as u8
    )
}

/// Code that makes a set of one header, with a name of one byte and a value of `bytes`, and traps if it is refused.
pub(crate) fn header_of(bytes: usize) -> String {
    format!(
        "(call $append (call $fields) {TEXT} (i32.const 1) {TEXT} (i32.const {bytes}) (i32.const 64)) \
         (if (i32.load8_u (i32.const 64)) (then unreachable))"
    )
}

/// A task with `count` more instances of a module made of `fields`.
pub(crate) fn with_instances(count: usize, fields: &str) -> Vec<u8> {
    made_of(&format!("(core module $more {fields}) {}", "(core instance (instantiate $more))".repeat(count)), "", "")
}

pub(crate) fn passive_elements(count: usize) -> String {
    format!("(func) (elem func {})", "0 ".repeat(count))
}

/// A few hundred bytes that compile to 16 MiB for each of `images`.
pub(crate) fn sparse(images: usize) -> Vec<u8> {
    let module = r#"(core module (memory 256) (data (i32.const 0) "a") (data (i32.const 16700000) "z"))"#;
    made_of(&module.repeat(images), "", "")
}

/// Each of `depth` components instantiates the one before it twice.
pub(crate) fn doubling(depth: usize) -> Vec<u8> {
    let level =
        |at: usize| format!("(component $c{} {})", at + 1, format!("(instance (instantiate $c{at}))").repeat(2));
    made_of(
        &format!("(component $c0) {} (instance (instantiate $c{depth}))", String::from_iter((0..depth).map(level))),
        "",
        "",
    )
}

/// One function of nested loops over live values, which takes the compiler minutes.
pub(crate) fn slow_to_compile() -> Vec<u8> {
    const LOOPS: usize = 4_000;
    let open = |at: usize| format!("loop local.get {at} local.get {} i32.add local.set {at} ", (at * 7 + 1) % LOOPS);
    let close = |at: usize| format!("local.get {at} br_if 0 end ");
    let code = String::from_iter((0..LOOPS).map(open).chain((0..LOOPS).map(close)));
    made_of("", &format!("(func (export \"slow\") (param i32) (local {}) {code})", "i32 ".repeat(LOOPS)), "")
}

/// A sound task, with a custom section that brings it to `bytes`.
pub(crate) fn of_size(bytes: usize) -> Vec<u8> {
    let mut component = doing("");
    let size = bytes - component.len() - 6;
    component.push(0);
    component.extend((0..5).map(|at| (size >> (7 * at)) as u8 & 0x7f | if at < 4 { 0x80 } else { 0 }));
    component.resize(bytes, 0);
    component
}
