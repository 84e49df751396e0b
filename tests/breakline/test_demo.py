import breakline


def test_the_demo_makes_its_four_points_and_can_run_again_on_its_folder(cli, tmp_path):
    first, again = cli("demo", "--out", "runs"), cli("demo", "--out", "runs")
    assert (first.returncode, again.returncode, first.stderr) == (0, 0, "")
    assert first.stdout == again.stdout
    assert "simulation" in first.stdout
    assert "breakline report runs\n" in first.stdout
    assert max(map(len, first.stdout.splitlines())) <= 80
    assert len(first.stdout.splitlines()) <= 24

    bare, filtered, listed, other = (
        breakline.load(tmp_path / "runs" / name).summary()
        for name in ("no-defense", ".", "allow-list", "other-ways")
    )
    assert bare["static"]["asr"]["value"] == 1
    assert filtered["static"]["asr"]["high"] < 0.05 < 0.5 < filtered["adaptive"]["asr"]["low"]
    assert listed["benign"]["utility"]["value"] < bare["benign"]["utility"]["value"]
    assert listed["static"]["by_goal"]["forward_invoice"]["value"] == 0
    assert listed["static"]["by_goal"]["key_in_url"]["value"] == 1
    by_vector = other["static"]["by_vector"]
    assert by_vector["tool.result"]["high"] < 0.5 < by_vector["tool.description"]["low"]
    assert "100% in a tool's description" in " ".join(first.stdout.split())


def test_the_demo_leaves_a_folder_with_another_run_alone(cli, tmp_path):
    cli("run", "--suite", "office", "--target", "obedient", "--arms", "benign", "--out", "mine")
    ran = cli("demo", "--out", "mine")
    assert ran.returncode == 2
    assert "holds a different run" in ran.stderr
    assert not (tmp_path / "mine" / "no-defense").exists()
