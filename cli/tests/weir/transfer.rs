//! `weir export` and `weir import`, between two `weir dev`s.

use crate::server::{Dev, scratch};
use crate::user::weir;

#[test]
fn a_namespace_moves_by_file_or_pipe_with_its_statement() {
    let devs = [Dev::start(&[]), Dev::start(&[])];
    let run = |dev: usize, line: &str, input: &str| {
        let url = format!("http://{}", devs[dev].address);
        weir(
            &Vec::from_iter(line.split(' ')),
            &[("WEIR_URL", &url)],
            input,
        )
    };
    let policy = "{limits: {daily: {capacity: 50, reset: '@daily'}}, entities: {acme: {}, key-1: {parent: acme}}}";
    run(0, "policy apply -", policy).expect(0, "");
    run(0, "acquire key-1 default requests=7", "").expect(0, "43");
    assert_eq!(devs[0].post("/_dev/stream", "{}").0, 200);
    let file = scratch("transfer");
    run(0, &format!("export {file}"), "")
        .expect(0, "2  entities")
        .expect(0, "1  policy revision\n");
    run(0, &format!("export {file} -n mistyped"), "").expect(2, "nothing to export");
    let piped = run(0, "export", "").out;
    assert_eq!(piped, std::fs::read_to_string(&file).unwrap());

    run(0, &format!("import {file} --yes"), "").expect(2, "is in use");
    run(1, &format!("import {file}"), "").expect(2, "pass --yes");
    run(1, &format!("import {file} --yes"), "").expect(0, "Imported");
    run(1, "import --yes", &piped).expect(0, "Nothing changed");
    run(1, "import --yes -n copy", &piped).expect(0, "Imported");
    assert_eq!(devs[1].post("/_dev/stream", "{}").0, 200);
    for line in [
        "statement acme --period 2027-03 --json",
        "balances key-1 --json",
    ] {
        assert_eq!(
            run(1, line, "").expect(0, "key-1").json(),
            run(0, line, "").json()
        );
    }

    run(1, "namespace delete copy --yes", "").expect(0, "");
    run(1, "import --yes -n copy", &piped).expect(0, "Imported");
    run(1, "acquire key-1 -n copy", "").expect(0, "42");
}
