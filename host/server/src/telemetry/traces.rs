//! OpenTelemetry spans, sent by OTLP over HTTP. They hold names and counts, and no input, output or prompt.

use std::time::SystemTime;

use opentelemetry::{
    InstrumentationScope, KeyValue,
    trace::{SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId, TraceState},
};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{
    Resource,
    trace::{BatchSpanProcessor, SpanData, SpanProcessor},
};
use stipend::{Observation, RunStatus, Work};

pub(super) struct Traces(BatchSpanProcessor);

impl Traces {
    pub(super) fn from_environment() -> Result<Option<Self>, String> {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        if !["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"].into_iter().any(is_set) {
            return Ok(None);
        }
        // It chooses the process's cryptography, which the exporter's own client needs.
        drop(stipend_meter::http_client_builder());
        let exporter = SpanExporter::builder().with_http().build().map_err(|error| error.to_string())?;
        let (mut processor, resource) = (BatchSpanProcessor::builder(exporter).build(), Resource::builder());
        processor.set_resource(
            &if is_set("OTEL_SERVICE_NAME") { resource } else { resource.with_service_name("stipend") }.build(),
        );
        Ok(Some(Self(processor)))
    }

    pub(super) fn record(&self, seen: &Observation<'_>) {
        let text = |key: &'static str, value: &str| KeyValue::new(key, value.to_owned());
        let count = |key: &'static str, count: u128| KeyValue::new(key, i64::try_from(count).unwrap_or(i64::MAX));
        let mut attributes = vec![text("stipend.account", seen.account), text("stipend.run", seen.run)];
        let (name, span_kind, error) = match seen.work {
            Work::Run { workflow, status } => {
                attributes.push(text("stipend.status", status.name()));
                let has_failed = matches!(status, RunStatus::Failed | RunStatus::Interrupted);
                (format!("run {workflow}"), SpanKind::Internal, has_failed.then(|| status.name()))
            }
            Work::Attempt { task, failure, was_interrupted } => {
                attributes.extend([text("stipend.task", task), KeyValue::new("stipend.interrupted", was_interrupted)]);
                (format!("attempt {task}"), SpanKind::Internal, failure.map(|kind| kind.name()))
            }
            Work::Request { model, operation, usage } => {
                let (provider, model) = model.split_once('/').unwrap_or_default();
                attributes.extend([
                    text("gen_ai.operation.name", operation),
                    text("gen_ai.provider.name", provider),
                    text("gen_ai.request.model", model),
                ]);
                attributes.extend(usage.into_iter().flat_map(|usage| {
                    [
                        count("gen_ai.usage.input_tokens", usage.input),
                        count("gen_ai.usage.output_tokens", usage.output),
                        count("gen_ai.usage.cache_read.input_tokens", usage.cached),
                        count("gen_ai.usage.cache_creation.input_tokens", usage.cache_written),
                        text("stipend.cost.usd", &usage.cost.to_string()),
                    ]
                }));
                (format!("{operation} {model}"), SpanKind::Client, usage.is_none().then_some("usage-unknown"))
            }
        };
        attributes.extend(error.map(|kind| text("error.type", kind)));
        let (trace, end_time) = (TraceId::from(seen.trace), SystemTime::now());
        self.0.on_end(SpanData {
            span_context: SpanContext::new(
                trace,
                SpanId::from(seen.span),
                TraceFlags::SAMPLED,
                false,
                TraceState::NONE,
            ),
            parent_span_id: seen.parent.map_or(SpanId::INVALID, SpanId::from),
            parent_span_is_remote: false,
            span_kind,
            name: name.into(),
            start_time: end_time - seen.took,
            end_time,
            attributes,
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: error.map_or(Status::Unset, Status::error),
            instrumentation_scope: InstrumentationScope::builder("stipend").build(),
        });
    }

    pub(super) fn flush(&self) {
        if let Err(error) = self.0.force_flush() {
            tracing::warn!(cause = error.to_string(), "spans were not exported");
        }
    }
}
