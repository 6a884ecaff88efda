//! The metrics that AWS's own libraries publish, with the Java library's dimensions.

use std::time::Duration;

use cfn_resource_schema::ErrorCode;
use serde_json::{Value, json};

use super::{Report, api::Service};
use crate::{
    clock::millis,
    net::{Connections, Failure},
};

const CLOUDWATCH: Service = Service {
    id: "CloudWatch",
    endpoint_prefix: "monitoring",
    target_prefix: "GraniteServiceVersion20100801",
    content_type: "application/x-amz-json-1.0",
};

pub(super) async fn publish(
    report: &Report,
    connections: &Connections,
    duration: Duration,
    failure: Option<ErrorCode>,
) -> Result<(), Failure> {
    let datum = |name: &str, unit: &str, value: u64, code: Option<ErrorCode>| {
        let dimensions = [("Action", report.action.as_str()), ("ResourceType", &report.type_name)].into_iter();
        let dimensions = dimensions.chain(code.map(|code| ("HandlerErrorCode", code.as_str())));
        let dimensions: Value = dimensions.map(|(name, value)| json!({ "Name": name, "Value": value })).collect();
        json!({ "MetricName": name, "Unit": unit, "Value": value, "Dimensions": dimensions })
    };
    let mut data = vec![
        datum("HandlerInvocationCount", "Count", 1, None),
        datum("HandlerInvocationDuration", "Milliseconds", millis(duration), None),
    ];
    data.extend(failure.map(|code| datum("HandlerException", "Count", 1, Some(code))));
    let namespace = format!("AWS/CloudFormation/{}", report.type_name.replace("::", "/"));
    let input = json!({ "Namespace": namespace, "MetricData": data });
    report.api.call(connections, &CLOUDWATCH, "PutMetricData", &input).await
}
