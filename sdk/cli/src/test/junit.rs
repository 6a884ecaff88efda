//! Results as JUnit XML.

use anyhow::Result;
use xml::{EmitterConfig, EventWriter, common::is_xml10_char, writer::XmlEvent};

use super::tally::{Entry, Standing};

type Writer = EventWriter<Vec<u8>>;

/// A run that was interrupted has one more case, in error, so that it does not read as a success.
pub fn document(type_name: &str, entries: &[Entry], is_interrupted: bool) -> Result<Vec<u8>> {
    let count = |standing| entries.iter().filter(|entry| entry.verdict == standing).count().to_string();
    let errors = usize::from(is_interrupted);
    let totals = [
        ("name", type_name),
        ("tests", &(entries.len() + errors).to_string()),
        ("failures", &count(Standing::Failed)),
        ("errors", &errors.to_string()),
        ("skipped", &count(Standing::Skipped)),
        ("time", &format!("{:.3}", entries.iter().map(|entry| entry.seconds).sum::<f64>())),
    ];
    let mut xml = EmitterConfig::new().perform_indent(true).create_writer(Vec::new());
    open(&mut xml, "testsuites", &[])?;
    open(&mut xml, "testsuite", &totals)?;
    for entry in entries {
        let time = format!("{:.3}", entry.seconds);
        open(&mut xml, "testcase", &[("name", &entry.name), ("classname", type_name), ("time", &time)])?;
        let message = [("message", entry.message.as_deref().unwrap_or_default())];
        match entry.verdict {
            Standing::Passed => {}
            Standing::Skipped => leaf(&mut xml, "skipped", &message, "")?,
            Standing::Failed => leaf(&mut xml, "failure", &message, entry.explanation.as_deref().unwrap_or_default())?,
        }
        if !entry.remarks.is_empty() {
            leaf(&mut xml, "system-out", &[], &entry.remarks.join("\n"))?;
        }
        close(&mut xml)?;
    }
    if is_interrupted {
        open(&mut xml, "testcase", &[("name", "interrupted"), ("classname", type_name)])?;
        leaf(&mut xml, "error", &[("message", "a signal ended the run before its last check")], "")?;
        close(&mut xml)?;
    }
    close(&mut xml)?;
    close(&mut xml)?;
    Ok(xml.into_inner())
}

fn open(xml: &mut Writer, name: &str, attributes: &[(&str, &str)]) -> Result<()> {
    let attributes: Vec<_> = attributes.iter().map(|(key, value)| (*key, legal(value))).collect();
    let element =
        attributes.iter().fold(XmlEvent::start_element(name), |element, (key, value)| element.attr(*key, value));
    Ok(xml.write(element)?)
}

fn close(xml: &mut Writer) -> Result<()> {
    Ok(xml.write(XmlEvent::end_element())?)
}

fn leaf(xml: &mut Writer, name: &str, attributes: &[(&str, &str)], text: &str) -> Result<()> {
    open(xml, name, attributes)?;
    xml.write(XmlEvent::characters(&legal(text)))?;
    close(xml)
}

/// XML has no way to write some characters, not even escaped.
fn legal(text: &str) -> String {
    text.replace(|it| !is_xml10_char(it), "\u{fffd}")
}
