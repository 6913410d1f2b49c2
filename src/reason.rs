//! The reasons of conditions and events.

use std::fmt;

macro_rules! reasons {
    (reported: $($reported:ident),+; internal: $($internal:ident),+;) => {
        /// A cause, as one word for programs. The tables of the docs say what each means.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "a test holds those tables against this list")]
        pub enum Reason {
            $($reported,)+
            $($internal,)+
            /// A reason copied from another controller's condition.
            Foreign(String),
        }

        impl Reason {
            /// The reasons that a condition or an event can carry.
            pub const REPORTED: &[Self] = &[$(Self::$reported),+];

            /// The reason as it is written in a condition or an event.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$reported => stringify!($reported),)+
                    $(Self::$internal => stringify!($internal),)+
                    Self::Foreign(word) => word,
                }
            }
        }
    };
}

reasons! {
    reported:
        AccessDenied,
        AdoptionFailed,
        AheadOfWave,
        ApiMissing,
        AssetUploading,
        AwaitingApproval,
        AwaitingCommit,
        CheckFailed,
        ClassNotAllowed,
        ClassNotReconciled,
        ClassPaused,
        ClassSetBack,
        CleanupIncomplete,
        ClusterClaimed,
        ClusterClassMissing,
        ClusterFailed,
        ClusterHeld,
        ClusterMismatch,
        ClusterNotFound,
        ClusterPaused,
        ClusterUnreachable,
        ClustersLeftOut,
        ContentChanged,
        Contested,
        ControlPlaneNotInitialized,
        DeletedForMove,
        Deleting,
        DependencyNotFound,
        DownloadDamaged,
        Drifted,
        EmptyRender,
        HasWarnings,
        HookFailed,
        HookTimedOut,
        ImmutableField,
        InUse,
        InternalError,
        InvalidCluster,
        InvalidCredentials,
        InvalidKey,
        InvalidName,
        InvalidObject,
        InvalidPins,
        InvalidRelease,
        InvalidSource,
        InvalidSpec,
        InvalidValues,
        InvalidWait,
        KubeVersionUnsupported,
        KubeconfigMissing,
        KubeconfigRefused,
        LeftRollout,
        LimitExceeded,
        NewerFormat,
        NoReleaseFound,
        NoReleaseReady,
        NoRoute,
        NoSource,
        NoVersions,
        NotApplied,
        NotChecked,
        NotInstalled,
        NotShared,
        NotManaged,
        NotReported,
        ObjectRejected,
        OutsideWindow,
        OwnedByOther,
        PatchFailed,
        PausedAnnotation,
        PinnedContentUnavailable,
        PreflightFailed,
        ProviderReleaseNotReady,
        ProviderTemplateNotFound,
        RateLimited,
        ReferenceUnreadable,
        ReleaseBlocked,
        ReleaseClaimed,
        ReleaseNotFound,
        ReleaseNotReady,
        ReleaseStalled,
        ReleaseWithdrawn,
        RenderFailed,
        RepositoryNotFound,
        RequestFailed,
        RevertFailed,
        RollingOut,
        RolloutComplete,
        RolloutFailed,
        RolloutSuspended,
        SecretNotFound,
        SharedObjectDiffers,
        SignatureInvalid,
        SignatureMissing,
        Soaking,
        SourceNotAllowed,
        SourceUnavailable,
        StackNotFound,
        StateNameTaken,
        TooLarge,
        TopologyNotReconciled,
        Unhealthy,
        UpgradeBlocked,
        UrlRefused,
        ValuesNotFound,
        ValuesTemplateFailed,
        VariablesNotReady,
        WaitingForCondition,
        WaitingForControlPlane,
        WaitingForDeletion,
        WaitingForHook,
        WaitingForMove,
        WaitingForRollout,
        WaitingForUpgrade,
        WaitingForWorkers,
        WaveBlocked,
        // Of events only.
        Ready,
        Adopted,
        Borrowed,
        CleanedUp,
        DriftRepaired,
        FieldsDropped,
        FieldsRemoved,
        GivenBack,
        HooksSkipped,
        LeftBehind,
        NewTarget,
        PodEvicted,
        PodsDeleted,
        PreflightPassed,
        Pruned,
        Recreated,
        Reinstalling,
        Reverted,
        Spared,
        StateDamaged,
        WavePassed;
    internal:
        Outdated,
        NotEjected,
        ReleaseExists;
}

impl Reason {
    /// The reason that a stored condition has.
    pub fn parse(word: &str) -> Self {
        let known = Self::REPORTED.iter().find(|it| it.as_str() == word);
        known.cloned().unwrap_or_else(|| Self::Foreign(word.into()))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
