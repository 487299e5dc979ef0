//! Changes to the JSON in an input that leave it JSON, which changes to its bytes seldom do.

use std::sync::LazyLock;

use fastrand::Rng;
use serde_json::{Value, json};

static REQUEST_PIECES: LazyLock<Vec<Value>> = LazyLock::new(|| pieces(include_str!("request-pieces.jsonl")));
static REPLY_PIECES: LazyLock<Vec<Value>> = LazyLock::new(|| pieces(include_str!("reply-pieces.jsonl")));
const SCALARS: &str =
    r#"null true false 0 -1 1 2 3 16 128 1025 3000 2.0 2.5 1e3 1e30 2147483648 9007199254740992 "7" "-1" "" [] {}"#;

fn pieces(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).expect("each line is JSON")).collect()
}

/// One change to an input of [`billing`](super::billing()).
pub fn mutate_request(input: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut changed = mutate(input, &REQUEST_PIECES, random);
    if let Some(choice) = changed.get_mut(random.usize(1..3)) {
        *choice = random.u8(b'0'..b'7');
    }
    changed
}

/// One change to an input of [`replies`](super::replies()).
pub fn mutate_reply(input: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut events: Vec<_> = input.split_inclusive(|byte| *byte == b'\n').collect();
    if random.u8(..4) > 0 || events.is_empty() {
        return mutate(input, &REPLY_PIECES, random);
    }
    let (from, to) = (random.usize(..events.len()), random.usize(..events.len()));
    events.swap(from, to);
    events.concat()
}

/// Changes one of the objects that end a line.
fn mutate(input: &[u8], pieces: &[Value], random: &mut Rng) -> Vec<u8> {
    let mut lines: Vec<Vec<u8>> = input.split(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
    let objects = lines.iter_mut().filter_map(|line| Some((line.iter().position(|byte| *byte == b'{')?, line)));
    if let Some((start, line)) = random.choice(objects.collect::<Vec<_>>()) {
        let piece = &pieces[random.usize(..pieces.len())];
        if random.u8(..16) == 0 {
            // Only text can have a key twice.
            let text = piece.to_string();
            line.splice(start + 1..start + 1, text[1..text.len() - 1].bytes().chain([b',']));
        } else if let Ok(mut value) = serde_json::from_slice(&line[start..]) {
            change(descend(&mut value, random), piece, random);
            line.splice(start.., value.to_string().into_bytes());
        }
    }
    lines.join(&b'\n')
}

fn descend<'a>(value: &'a mut Value, random: &mut Rng) -> &'a mut Value {
    let children = value.as_array().map(Vec::len).or(value.as_object().map(|object| object.len())).unwrap_or(0);
    if children == 0 || random.u8(..4) == 0 {
        return value;
    }
    // What is nested is most of what the meter reads, so it is chosen more often.
    let is_nested = |at| child(value, at).is_some_and(|it| it.is_array() || it.is_object());
    let at = [(); 3].map(|()| random.usize(..children)).into_iter().max_by_key(|at| is_nested(*at)).unwrap_or(0);
    match value {
        Value::Array(items) => descend(&mut items[at], random),
        Value::Object(object) => descend(object.values_mut().nth(at).expect("it was counted"), random),
        scalar => scalar,
    }
}

fn child(value: &Value, at: usize) -> Option<&Value> {
    value.get(at).or_else(|| value.as_object()?.values().nth(at))
}

fn change(value: &mut Value, piece: &Value, random: &mut Rng) {
    let fields = piece.as_object().cloned().unwrap_or_default();
    match (random.u8(..12), &mut *value) {
        (0, _) => *value = json!([value.take()]),
        (1, _) => *value = piece.clone(),
        (2, Value::Array(items)) if !items.is_empty() => *value = items.swap_remove(0),
        (3..6, Value::Array(items)) => *items = items.iter().cycle().take(random.usize(..40)).cloned().collect(),
        (_, Value::Array(items)) => items.push(piece.clone()),
        (2..5, Value::Object(object)) if !object.is_empty() => {
            let key = object.keys().nth(random.usize(..object.len())).cloned().unwrap_or_default();
            let field = if random.bool() { object.shift_remove(&key) } else { object.get(&key).cloned() };
            let snake = key.chars().map(|c| if c.is_uppercase() { format!("_{}", c.to_lowercase()) } else { c.into() });
            let spelling = random.choice([None, Some(key.to_uppercase()), Some(snake.collect())]).flatten();
            object.extend(spelling.zip(field));
        }
        (_, Value::Object(object)) => object.extend(fields),
        (2..6, Value::String(text)) => *text = text.repeat(random.usize(..=3000 / text.len().max(1))),
        (6..9, Value::String(_)) => {
            *value = random.choice(fields.into_values().collect::<Vec<_>>()).unwrap_or_default()
        }
        _ => {
            let scalar = random.choice(SCALARS.split(' ').collect::<Vec<_>>()).unwrap_or_default();
            *value = serde_json::from_str(scalar).expect("each is JSON");
        }
    }
}
