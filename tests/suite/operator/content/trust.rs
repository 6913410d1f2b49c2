//! Whoever can write Secrets gains nothing from the store.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    Stuck, await_stored, fleet_with, lose_pod, name, overwrite, pack_state, publish_charts,
    read_state, replace_pod, set_extra_chart, stored_release, unconfined_fleet,
};
use crate::operator::life::map;
use crate::operator::reason;
use crate::support::fleet::{release, with_objects};
use crate::support::github::GitHub;
use crate::support::site::{ADDON, RELEASE, SECRET, STACK, Site, cluster_stack};
use crate::support::stack::Files;
use crate::support::status::false_condition_message;

fn sha256(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

impl Stuck {
    /// Edits the revision that the cluster has while the operator is down, and waits for a reconcile of the next.
    fn forge_revision(&mut self, change: impl FnOnce(&mut Value)) {
        lose_pod(&mut self.fleet.site);
        let mut state = read_state(&self.tenant, &self.cluster);
        let applied = state["history"]["applied"].as_str().unwrap().to_owned();
        change(&mut state["history"]["revisions"][applied]);
        let data = json!({"data": {"state.json.gz": pack_state(&state)}});
        (self.tenant).patch("Secret", &format!("{}-state", self.cluster.addon()), &data);
        // Only a chart that has drifted is rendered from its earlier revision.
        self.fleet
            .kube(&self.cluster)
            .purge("ConfigMap", "cni")
            .ok();
        self.fleet.site.operator.start();
        self.fleet.site.operator.await_addon_reconciles(1);
    }
}

/// The archive that the store would have for these assets.
fn archive(assets: &Files) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for content in assets.values() {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        archive
            .append_data(&mut header, sha256(content), &content[..])
            .unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn a_forged_state_brings_no_content_of_its_own_and_gets_no_credentials_of_another_namespace() {
    let fleet = unconfined_fleet();
    fleet.site.repository.allow(SECRET);
    fleet.site.write_token("token", SECRET);
    let login = json!({"spec": {"source": {"secretRef": {"name": "token"}}}});
    let mut stuck = Stuck::new(fleet, &login);
    let (kube, workload) = (
        stuck.fleet.site.kube.clone(),
        stuck.fleet.kube(&stuck.cluster),
    );

    // Content that no source has ever had, with the pins that fit it.
    let forged = with_objects(release(34, "v1"), &map("forged", "1")).pack();
    let secret = stored_release(&kube, &stuck.earlier).remove(0);
    stuck.forge_revision(|revision| {
        overwrite(&kube, name(&secret), &archive(&forged));
        for (asset, content) in &forged {
            revision["pins"]["assets"][asset] = format!("sha256:{}", sha256(content)).into();
        }
    });
    assert_eq!(workload.names("ConfigMap"), [""; 0]);

    let own_server = GitHub::start();
    stuck.forge_revision(|it| {
        it["origin"]["source"]["github"]["apiUrl"] = own_server.api_url().into()
    });
    let requests = own_server.requests();
    assert!(
        !requests.is_empty() && requests.iter().all(|it| it.token.is_none()),
        "{requests:?}"
    );

    // Settings of an impossible size are not looked for.
    let digest = format!("sha256:{}", sha256(b""));
    stuck.forge_revision(|it| it["settings"] = json!({"digest": digest, "size": u32::MAX}));
    let addon = stuck.tenant.get(ADDON, &stuck.cluster.addon());
    assert!(
        false_condition_message(&addon, "Ready")
            .unwrap()
            .contains("broken")
    );
}

#[test]
fn copied_pins_and_a_copied_index_do_not_reach_another_namespaces_content() {
    let mut fleet = unconfined_fleet();
    let stack = fleet.offer(release(34, "v1"));
    let site = &fleet.site;
    site.repository.make_private();
    let original = site.kube.get(RELEASE, &stack.tag());
    let tenant = site.kube.create_namespace("forger");
    tenant.apply(&json!({
        "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
        "kind": RELEASE,
        "metadata": {"name": stack.tag(), "annotations": original["metadata"]["annotations"]},
        "spec": {"source": cluster_stack(&stack)["spec"]["source"]},
    }));
    tenant.wait_until(RELEASE, &stack.tag(), |it| {
        false_condition_message(it, "Ready").is_some_and(|it| it.contains("private"))
    });
    assert_eq!(
        [tenant.names("ClusterClass"), tenant.names("Secret")],
        [[""; 0]; 2]
    );
}

#[test]
fn stored_content_is_held_to_the_allowed_sources() {
    let mut fleet = fleet_with(|site| publish_charts(site, &["falco"]));
    let stack = fleet.offer(release(34, "v1"));
    let [dev] = fleet.bring_up(["dev"], &stack);
    set_extra_chart(&fleet.site, &stack, Some(("dev", &dev.name)));
    await_stored(&fleet.site.kube, "chart", 1);
    let site = &mut fleet.site;
    site.operator.flag("--allowed-source", "github://acme");
    replace_pod(site);
    site.wait_not_ready(ADDON, &dev.addon(), &["does not allow", "falco"]);

    site.operator.flag("--allowed-source", "github://other");
    replace_pod(site);
    site.wait_not_ready(RELEASE, &stack.tag(), &["does not allow"]);

    // Naming an allowed repository does not make the content that one's.
    site.github.public("other/stacks");
    let source = json!({"spec": {"source": {"github": {"owner": "other"}}}});
    site.kube.patch(STACK, &stack.series(), &source);
    site.wait_not_ready(RELEASE, &stack.tag(), &["other/stacks", "has no release"]);
}

fn trust(site: &Site, key: &KeyPair) {
    site.kube.apply(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "keys"},
        "stringData": {"cosign.pub": key.public_key_pem()},
    }));
}

#[test]
fn stored_content_counts_as_signed_only_by_the_key_that_was_verified() {
    let mut fleet = fleet_with(|_| {});
    let stack = fleet.offer(release(34, "v1"));
    let site = &mut fleet.site;
    let [ours, other] = [(); 2].map(|()| KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap());
    trust(site, &ours);
    let verify = json!({"spec": {"verify": {"secretRef": {"name": "keys"}}}});
    site.kube.patch(STACK, &stack.series(), &verify);
    let unsigned = site.wait_not_ready(RELEASE, &stack.tag(), &["not signed"]);
    assert_eq!(reason(&unsigned, "Ready"), "SignatureMissing");

    let lines = stack
        .pack()
        .into_iter()
        .map(|(asset, it)| sha256(&it) + "  " + &asset + "\n");
    let sums: String = lines.collect();
    let signature = BASE64_STANDARD.encode(ours.sign(sums.as_bytes()).unwrap());
    let bundle = json!({"messageSignature": {"signature": signature}}).to_string();
    let published = site.repository.release(&stack.tag());
    published
        .upload("SHA256SUMS", sums)
        .upload("SHA256SUMS.sigstore.json", bundle);
    site.request_reconcile(RELEASE, &stack.tag());
    site.wait_ready(RELEASE, &stack.tag());

    site.github.go_down();
    lose_pod(site);
    site.kube.delete("ClusterClass", &stack.class_name());
    site.operator.start();
    site.kube.wait_for("ClusterClass", &stack.class_name());
    trust(site, &other);
    site.wait_not_ready(RELEASE, &stack.tag(), &["503"]);
}
