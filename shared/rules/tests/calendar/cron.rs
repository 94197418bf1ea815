//! Cron against cronsim's answers, which `scripts/cron_vectors.py` records.

use weir_rules::{Cron, Time, Zone};

fn lines() -> impl Iterator<Item = Vec<&'static str>> {
    include_str!("cron_vectors.txt")
        .lines()
        .skip(1)
        .map(|line| line.split('|').collect())
}

/// Each answer in minutes, and whether it replaces a wrong one of cronsim's.
fn answers(column: &str) -> Vec<(i64, bool)> {
    let runs = column
        .split(' ')
        .map(|run| run.split_once('x').unwrap_or((run, "1")));
    runs.flat_map(|(value, count)| {
        vec![
            (
                value.trim_end_matches('!').parse().unwrap(),
                value.ends_with('!')
            );
            count.parse().unwrap()
        ]
    })
    .collect()
}

fn time(text: &str) -> Time {
    text.parse().unwrap()
}

#[test]
fn searches_agree_with_cronsim_in_both_directions() {
    let mut zone = Zone::default();
    let mut base = Time::default();
    let mut starts = Vec::new();
    let mut direct = 0;
    let mut derived = 0;
    for line in lines() {
        match line[..] {
            ["zone", name, seconds, offsets] => {
                zone = name.parse().unwrap();
                base = Time::from_millis(seconds.parse::<i64>().unwrap() * Time::SECOND);
                starts = offsets
                    .split(' ')
                    .map(|offset| base + offset.parse::<i64>().unwrap() * Time::SECOND)
                    .collect();
            }
            ["cron", text, next, last] => {
                let cron: Cron = text.parse().unwrap();
                for (forwards, answers) in [(true, answers(next)), (false, answers(last))] {
                    assert_eq!(answers.len(), starts.len());
                    let search = if forwards {
                        Cron::next_after
                    } else {
                        Cron::last_by
                    };
                    for (start, (minutes, replaced)) in starts.iter().zip(answers) {
                        // The answer holds for the whole of that second.
                        for at in [*start, *start + 999] {
                            let expected = Some(base + minutes * Time::MINUTE);
                            assert_eq!(
                                search(&cron, at, &zone),
                                expected,
                                "{text} in {zone} at {at}, forwards: {forwards}"
                            );
                        }
                        *(if replaced { &mut derived } else { &mut direct }) += 1;
                    }
                }
            }
            ["refused" | "never", _] => {}
            _ => panic!("unknown line {line:?}"),
        }
    }
    println!("{direct} comparisons with cronsim's own answer, {derived} with a derived one");
    assert!(direct >= 20_000 && derived > 0);
}

#[test]
fn what_cronsim_refuses_or_never_fires_is_refused() {
    let mut count = 0;
    for line in lines() {
        // cronsim lets no range end on a Sunday that is written as SUN or 0.
        if let [kind @ ("refused" | "never"), text] = line[..]
            && !["* * * * MON-SUN", "13-39,22-37/12,0 0/7 * * 5-0"].contains(&text)
        {
            let error = text.parse::<Cron>().expect_err(text).0;
            assert!(
                kind == "refused" || error.contains("never fires"),
                "{error}"
            );
            count += 1;
        }
    }
    assert!(count > 200);
}

#[test]
fn a_repeated_time_does_not_fire_again_in_the_second_pass() {
    let cron: Cron = "30 1 * * *".parse().unwrap();
    let zone: Zone = "America/New_York".parse().unwrap();
    let at = time("2025-11-02T01:10:00-05:00");
    assert_eq!(
        cron.last_by(at, &zone),
        Some(time("2025-11-02T01:30:00-04:00"))
    );
    assert_eq!(
        cron.next_after(at, &zone),
        Some(time("2025-11-03T01:30:00-05:00"))
    );
}

#[test]
fn shorthands_name_the_start_of_their_period() {
    for (text, next) in [
        ("@hourly", "2027-03-10T11:00:00Z"),
        ("@daily", "2027-03-11T00:00:00Z"),
        ("@Weekly", "2027-03-14T00:00:00Z"),
        ("@monthly", "2027-04-01T00:00:00Z"),
        ("@yearly", "2028-01-01T00:00:00Z"),
    ] {
        let cron: Cron = text.parse().unwrap();
        assert_eq!(
            cron.next_after(time("2027-03-10T10:20:00Z"), &Zone::default()),
            Some(time(next)),
            "{text}"
        );
    }
}

#[test]
fn searches_stop_at_the_ends_of_time() {
    let utc: Zone = Zone::default();
    let berlin: Zone = "Europe/Berlin".parse().unwrap();
    let zero: Time = Time::default();
    for text in ["0 0 * * *", "*/60 0 * * *"] {
        let cron: Cron = text.parse().unwrap();
        assert_eq!(cron.last_by(zero, &utc), Some(zero), "{text}");
        assert_eq!(cron.last_by(zero + Time::HOUR, &berlin), None, "{text}");
        assert_eq!(
            cron.next_after(zero, &berlin),
            Some(zero + 23 * Time::HOUR),
            "{text}"
        );
        assert_eq!(
            cron.last_by(Time::END, &berlin),
            Some(Time::END - Time::HOUR),
            "{text}"
        );
        assert_eq!(
            cron.next_after(Time::END - Time::DAY, &berlin),
            Some(Time::END - Time::HOUR),
            "{text}"
        );
        assert_eq!(cron.next_after(Time::END - 1, &berlin), None, "{text}");
        assert_eq!(cron.next_after(Time::END, &berlin), None, "{text}");
    }
}

#[test]
fn errors_name_the_field_and_the_mistake() {
    for (text, problem) in [
        ("0 12 * * ?", "in the weekday field, write * in place of ?"),
        ("0 12 ? * MON", "in the day field, write * in place of ?"),
        (
            "",
            "it needs five fields (minute, hour, day, month and weekday), not 0",
        ),
        (
            "0 24 * * *",
            r#"in the hour field, "24" is not a number from 0 to 23"#,
        ),
        (
            "0 0 1 June *",
            r#"in the month field, "JUNE" is not a number from 1 to 12 or a name from JAN to DEC"#,
        ),
        (
            "0 0 * * SAT-TUE",
            "in the weekday field, the range SAT-TUE runs backwards: split it after Sunday, as in FRI-SUN,MON",
        ),
        (
            "0 6-0 * * *",
            "in the hour field, the range 6-0 runs backwards",
        ),
        (
            "*/0 * * * *",
            "in the minute field, / must be followed by a step of 1 or more, as in */5",
        ),
        ("0 0 1, * *", "in the day field, a value is missing"),
        (
            "\u{1b}é * * * *",
            r#"in the minute field, "\u{1b}é" is not a number from 0 to 59"#,
        ),
        (
            "@reboot",
            "the shorthands are @hourly, @daily, @weekly, @monthly and @yearly",
        ),
    ] {
        assert_eq!(
            text.parse::<Cron>().unwrap_err().0,
            format!("{text:?} is not a cron: {problem}")
        );
    }
}

#[test]
fn an_aws_cron_is_told_how_to_become_one_of_five_fields() {
    for text in [
        "0 12 * * ? *",
        "cron(0 12 ? * MON-FRI *)",
        "Cron(0 12 * * *)",
        "0 0 12 * * ?",
        "0 0 12 * * ? 2027",
    ] {
        let error = text.parse::<Cron>().unwrap_err().0;
        assert!(
            error.contains("leave out cron( ) and the year, write * for ?"),
            "{error}"
        );
        assert!(
            error.ends_with("cron(0 12 ? * 2 *) becomes 0 12 * * MON"),
            "{error}"
        );
    }
}

/// The weekdays on which it fires, from Monday as 1 to Sunday as 7.
fn weekdays(cron: &Cron) -> Vec<i64> {
    let monday = time("2027-03-01T00:00:00Z");
    let next = |at: &Time| cron.next_after(*at, &Zone::default());
    let week = std::iter::successors(next(&(monday - 1)), next)
        .take_while(|at| *at < monday + 7 * Time::DAY);
    week.map(|at| (at - monday) / Time::DAY + 1).collect()
}

#[test]
fn any_range_of_weekdays_may_end_on_sunday_and_is_kept_in_numbers() {
    for (first, name) in (1..=7).zip(["MON", "tue", "Wed", "THU", "fri", "SAT", "7"]) {
        for start in [name.to_owned(), first.to_string()] {
            for end in ["SUN", "sun", "0", "00"] {
                for (step, stride) in [("", 1), ("/1", 1), ("/2", 2), ("/3", 3), ("/9", 9)] {
                    let text = format!("0 0 * * {start}-{end}{step}");
                    let cron: Cron = text.parse().unwrap();
                    assert_eq!(
                        weekdays(&cron),
                        Vec::from_iter((first..=7).step_by(stride)),
                        "{text}"
                    );
                    assert_eq!(cron.to_string(), format!("0 0 * * {first}-7{step}"));
                }
            }
        }
    }
    let listed: Cron = " 0  0 * jan-Dec\ttue,Fri-Sun/2,6-0 ".parse().unwrap();
    assert_eq!(weekdays(&listed), [2, 5, 6, 7]);
    assert_eq!(listed.to_string(), " 0  0 * jan-Dec\ttue,5-7/2,6-7 ");
}

/// A limit's digest covers its crons' text, so other text would count as a change of the limit.
#[test]
fn every_other_cron_keeps_its_text() {
    let recorded = lines().filter(|line| line[0] == "cron").map(|line| line[1]);
    for text in recorded.chain([
        "0 0 * * sun-sun",
        "0 0 * * 0-0/2",
        " 0\t0 * *  Sat-7,0-SUN ",
        "@Weekly",
    ]) {
        assert_eq!(text.parse::<Cron>().unwrap().to_string(), text);
    }
}
