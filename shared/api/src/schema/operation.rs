//! Builds one OpenAPI operation from the types of its route.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::responses::{error_reference, header_references};

const JSON: &str = "application/json";

pub(super) struct Operation<'a> {
    generator: &'a mut SchemaGenerator,
    json: Value,
    parameters: Vec<Value>,
    /// The status of success.
    status: String,
}

impl<'a> Operation<'a> {
    pub fn new(generator: &'a mut SchemaGenerator) -> Self {
        Self {
            generator,
            json: json!({}),
            parameters: vec![],
            status: "200".into(),
        }
    }

    /// `id` becomes the name of a generated client's function.
    pub fn named(mut self, id: &str, summary: &str) -> Self {
        self.json["operationId"] = id.into();
        self.json["summary"] = summary.into();
        self
    }

    /// One parameter for each field of `T`. `examples` has values for some of them.
    pub fn query<T: JsonSchema>(mut self, examples: Value) -> Self {
        let mut query = T::json_schema(self.generator);
        for transform in self.generator.transforms_mut() {
            transform.transform(&mut query);
        }
        let query = query.to_value();
        for (name, schema) in query["properties"].as_object().into_iter().flatten() {
            let mut schema = schema.as_object().cloned().unwrap_or_default();
            let required = query["required"].as_array();
            let mut parameter = json!({
                "name": name,
                "in": "query",
                "required": required.is_some_and(|names| names.contains(&json!(name))),
            });
            if let Some(description) = schema.remove("description") {
                parameter["description"] = description;
            }
            if let Some(example) = examples.get(name) {
                parameter["example"] = example.clone();
            }
            parameter["schema"] = schema.into();
            self.parameters.push(parameter);
        }
        self
    }

    pub fn header(mut self, name: &str, description: &str, schema: Value) -> Self {
        self.parameters.push(
            json!({"name": name, "in": "header", "description": description, "schema": schema}),
        );
        self
    }

    pub fn idempotent(self) -> Self {
        self.header(
            "Idempotency-Key",
            "A repeat within 24 hours gets the first answer, and changes nothing.",
            json!({"type": "string", "minLength": 1, "maxLength": 256}),
        )
    }

    pub fn body<T: JsonSchema>(self, example: Value) -> Self {
        let schema = self.generator.subschema_for::<T>();
        self.body_of_type(JSON, schema, example)
    }

    /// A body that the policy reader takes.
    pub fn document<T: JsonSchema>(self, example: Value) -> Self {
        let mut operation = self.body::<T>(example);
        operation.json["requestBody"]["description"] = "It may also be sent as YAML.".into();
        operation
    }

    pub fn body_of_type(mut self, media_type: &str, schema: Schema, example: Value) -> Self {
        self.json["requestBody"] = json!({
            "required": true,
            "content": {media_type: {"schema": schema, "example": example}},
        });
        self
    }

    /// Such a caller has a JWT or nothing, and may send no body.
    pub fn for_end_users(mut self) -> Self {
        self.json["security"] = json!([{"jwt": []}, {}]);
        self.json["requestBody"]["required"] = false.into();
        self
    }

    pub fn reply<T: JsonSchema>(mut self, status: u16, description: &str) -> Self {
        self.status = status.to_string();
        self.json["responses"][&self.status] = json!({
            "description": description,
            "content": {JSON: {"schema": self.generator.subschema_for::<T>()}},
        });
        self
    }

    pub fn reply_example(mut self, example: Value) -> Self {
        self.json["responses"][&self.status]["content"][JSON]["example"] = example;
        self
    }

    pub fn reply_headers(mut self, names: &[&str]) -> Self {
        self.json["responses"][&self.status]["headers"] = header_references(names);
        self
    }

    pub fn errors(mut self, statuses: &[u16]) -> Self {
        for &status in statuses {
            self.json["responses"][status.to_string()] = error_reference(status);
        }
        self
    }

    pub fn finish(mut self) -> Value {
        if !self.parameters.is_empty() {
            self.json["parameters"] = self.parameters.into();
        }
        self.json
    }
}
