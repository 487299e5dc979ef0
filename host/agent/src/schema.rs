//! Holding a model's JSON to a schema.

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use stipend_workflow::{Json, JsonError, shortened};

const LOCATION: &str = "https://stipend.invalid/schema.json";
const MAX_SCHEMA_BYTES: usize = 256 << 10;
const MAX_COMPLAINT_BYTES: usize = 2_000;

/// A compiled JSON Schema.
pub struct Schema(Schemas, SchemaIndex);

impl Schema {
    /// Compiles `schema`, which can refer to nothing outside itself.
    pub fn new(schema: &Json) -> Result<Self, String> {
        if schema.as_str().len() > MAX_SCHEMA_BYTES {
            return Err(format!("it is larger than {} KiB", MAX_SCHEMA_BYTES >> 10));
        }
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        // The default loader reads files.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let value = schema.read().map_err(|error| error.to_string())?;
        let invalid = |error| shortened(&format!("{error:#}").replace(LOCATION, "the schema"), MAX_COMPLAINT_BYTES);
        compiler.add_resource(LOCATION, value).map_err(invalid)?;
        let index = compiler.compile(LOCATION, &mut schemas).map_err(invalid)?;
        Ok(Self(schemas, index))
    }

    /// The JSON in `text` if it fits, or else what to tell the model.
    pub fn read(&self, text: &str) -> Result<Json, String> {
        let json = json_in(text).map_err(|error| format!("it is not JSON: {error}"))?;
        let value = json.read().map_err(|error| error.to_string())?;
        self.0.validate(&value, self.1).map_err(|error| {
            let causes: Vec<String> = format!("{error:#}")
                .lines()
                .skip(1)
                .map(|line| line.trim().trim_start_matches("- ").to_owned())
                .collect();
            shortened(&format!("it does not fit the schema: {}", causes.join("; ")), MAX_COMPLAINT_BYTES)
        })?;
        Ok(json)
    }
}

/// The JSON in a model's text, which models often put in a code fence.
pub fn json_in(text: &str) -> Result<Json, JsonError> {
    let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    Json::parse(fenced.map_or(text, |inside| inside.strip_prefix("json").unwrap_or(inside)))
}
