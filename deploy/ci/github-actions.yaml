# Plans a pull request's manifests, comments on it, and fails it on what --fail-on names. See docs/plan.md.
# It needs a runner that reaches the API server, the variable EVENKEEL_IMAGE with the image that your workers run, and
# the secret PLAN_KUBECONFIG with a kubeconfig for the account in role.yaml.
name: evenkeel plan
on:
  pull_request:
    paths: [manifests/**]
permissions:
  contents: read
  pull-requests: write
jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          path: proposed
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: base
          ref: ${{ github.event.pull_request.base.sha }}
          persist-credentials: false
      - name: Plan
        env:
          IMAGE: ${{ vars.EVENKEEL_IMAGE }}
          PLAN_KUBECONFIG: ${{ secrets.PLAN_KUBECONFIG }}
        run: |
          printenv PLAN_KUBECONFIG > kubeconfig
          mkdir -p base/manifests
          code=0
          docker run --rm --volume "$PWD:/review:ro" --workdir /review "$IMAGE" plan --kubeconfig kubeconfig \
            -R -f proposed/manifests --base base/manifests \
            --relative --fail-on problem,unprotected,deletion -o markdown > plan.md || code=$?
          rm kubeconfig
          # Exit code 1 only says that something changes. An empty plan means that the command did not run.
          test -s plan.md
          test "$code" -le 1
      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: test ! -s plan.md || gh pr comment "$PULL_REQUEST" --body-file plan.md --edit-last --create-if-none
