//! The JSON Schema of an experiment file, from the types that read it.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::datasets::Recipe;
use super::methods::Methods;
use super::settings::Settings;
use super::sweep::Spaced;
use crate::load::Reading;

fn of<T: JsonSchema>() -> Value {
    let settings =
        SchemaSettings::draft07().with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

fn properties<T: JsonSchema>() -> Map<String, Value> {
    of::<T>()["properties"].as_object().cloned().unwrap_or_default()
}

fn table(properties: Map<String, Value>) -> Value {
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

pub fn schema(methods: &Methods) -> Value {
    let mut settings = properties::<Settings>();
    settings["method"]["enum"] = methods.all().map(|(name, _)| name).collect();
    let setting = |key: &String| json!({ "$ref": format!("#/definitions/{key}") });
    let sweep = |values: Value, fields: Value| json!({ "anyOf": [{ "type": "array", "items": values, "minItems": 1 }, { "$ref": "#/definitions/spaced" }, fields] });
    let fields = json!({ "type": "object", "additionalProperties": { "$ref": "#/definitions/field" } });
    let mut sweeps = table(settings.keys().map(|key| (key.clone(), sweep(setting(key), fields.clone()))).collect());
    sweeps["patternProperties"] = json!({ "\\.": { "$ref": "#/definitions/field" } });
    sweeps["description"] = "Settings to vary. There is a run for each combination.".into();

    let mut run: Map<_, _> = settings.keys().map(|key| (key.clone(), setting(key))).collect();
    run.insert("sweep".into(), json!({ "$ref": "#/definitions/sweep" }));
    let mut top = run.clone();
    let dataset = table(properties::<Recipe>().into_iter().chain(properties::<Reading>()).collect());
    top.insert("title".into(), json!({ "type": "string", "description": "Heads the summary and the report." }));
    top.insert(
        "dataset".into(),
        json!({ "type": "object", "description": "Datasets by name.", "additionalProperties": dataset }),
    );
    top.insert(
        "run".into(),
        json!({ "type": "array", "description": "Runs. Each inherits the top level's settings.", "items": table(run) }),
    );

    settings.extend([
        ("spaced".into(), of::<Spaced>()),
        ("sweep".into(), sweeps),
        ("field".into(), sweep(json!({}), json!(false))),
    ]);
    let mut schema = table(top);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "oca experiment".into();
    schema["definitions"] = settings.into();
    schema
}
