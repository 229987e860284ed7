//! The tool `showcase`, whose result has every kind of content.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use image::{ImageFormat, Rgb, RgbImage};
use serde_json::{Value, json};

const SUMMARY: &str = "Sales rose in every quarter but the third, when the warehouse moved. \
    The chart, the figures behind it and the report for the last quarter follow.";
/// JSON with numbers that a parser would round or write differently.
const LEDGER: &str = r#"{"ledger":9007199254740993,"rate":1.50,"regions":[{"name":"north","open":true},{"name":"south","open":null}]}"#;
const SALES: [u32; 4] = [18, 30, 24, 42];

pub(super) fn output_schema() -> Value {
    let sales = json!({ "type": "array", "items": { "type": "integer" } });
    json!({ "type": "object", "properties": { "sales": sales }, "required": ["sales"] })
}

/// The tool's result. If `is_valid` is false, the structured content breaks the output schema.
pub(super) fn result(is_valid: bool) -> Value {
    let mut structured = json!({ "sales": SALES });
    if !is_valid {
        structured["sales"][2] = json!("unknown");
    }
    let blob = BASE64_STANDARD.encode(SALES.map(u32::to_le_bytes).concat());
    let content = json!([
        { "type": "text", "text": SUMMARY },
        { "type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(chart()) },
        { "type": "text", "text": LEDGER },
        { "type": "audio", "mimeType": "audio/wav", "data": BASE64_STANDARD.encode(beep()) },
        { "type": "resource", "resource": { "uri": "demo://sales", "mimeType": "application/octet-stream", "blob": blob } },
        { "type": "resource_link", "uri": "demo://reports/q4", "name": "report", "mimeType": "text/plain" },
    ]);
    json!({ "content": content, "structuredContent": structured, "isError": false })
}

/// A bar chart of the sales, as a PNG.
fn chart() -> Vec<u8> {
    let chart = RgbImage::from_fn(480, 200, |x, y| {
        // Each bar is 80 pixels wide, in a column of 120, and 4 pixels high for each sale.
        let is_bar = (20..100).contains(&(x % 120)) && 200 - y <= 4 * SALES[x as usize / 120];
        Rgb(if is_bar {
            [60 + (x / 3) as u8, 200 - (y / 2) as u8, 240]
        } else {
            [36, 40, 56]
        })
    });
    let mut png = Cursor::new(Vec::new());
    // Writing to memory cannot fail.
    _ = chart.write_to(&mut png, ImageFormat::Png);
    png.into_inner()
}

/// A quarter of a second of a square wave, as 8-bit mono WAV.
fn beep() -> Vec<u8> {
    const RATE: u32 = 8000;
    const SAMPLES: u32 = RATE / 4;
    let numbers = |numbers: &[u32]| {
        numbers
            .iter()
            .flat_map(|number| number.to_le_bytes())
            .collect()
    };
    let parts: [Vec<u8>; 7] = [
        b"RIFF".into(),
        numbers(&[36 + SAMPLES]),
        b"WAVEfmt ".into(),
        // The chunk's length; PCM with one channel; samples per second; bytes per second; one byte
        // and 8 bits per sample.
        numbers(&[16, 1 | 1 << 16, RATE, RATE, 1 | 8 << 16]),
        b"data".into(),
        numbers(&[SAMPLES]),
        (0..SAMPLES)
            .map(|sample| if sample % 18 < 9 { 112 } else { 144 })
            .collect(),
    ];
    parts.concat()
}
